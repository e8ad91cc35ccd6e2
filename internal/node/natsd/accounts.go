package natsd

import (
	"slices"

	"github.com/go-json-experiment/json"

	"harness-node/events/journal"
	"harness-node/internal/node/natsd/scrub"
)

// Each role has an account of its own. Permissions alone would not do: a server sends
// its answer to any reply subject that a client names, whatever that client may publish.
// From another account, nothing reaches the nodes' but the subjects that it imports.
const (
	nodeAccount = scrub.Account
	// maxConsumers is how many durable subscribers one stream may have.
	maxConsumers = 1000
)

// These types spell the server's configuration, the only form in which it takes an account with JetStream.
type (
	account struct {
		JetStream map[string]int `json:"jetstream,omitempty"`
		Users     []user         `json:"users"`
		Exports   []export       `json:"exports,omitempty"`
		Imports   []imported     `json:"imports,omitempty"`
	}
	user struct {
		Name        Role                `json:"user"`
		Password    string              `json:"password"`
		Permissions map[string][]string `json:"permissions,omitempty"`
	}
	export struct {
		Stream   string `json:"stream,omitzero"`
		Service  string `json:"service,omitzero"`
		Response string `json:"response_type,omitzero"`
		Patience string `json:"response_threshold,omitzero"`
	}
	imported struct {
		Stream  source `json:"stream,omitzero"`
		Service source `json:"service,omitzero"`
		To      string `json:"to,omitzero"`
	}
	source struct {
		Account string `json:"account"`
		Subject string `json:"subject"`
	}
)

// service is a subject on which a guest may make requests.
type service struct {
	subject string
	// via, if set, is where they arrive in the nodes' account.
	via string
	// many means that one request may have several replies.
	many bool
}

// readServices let a guest read one stream. A wildcard in place of its name
// would also match the streams on whose consumers the nodes depend.
func readServices(stream string) []service {
	return []service{
		{subject: "$JS.API.STREAM.INFO." + stream},
		{subject: "$JS.API.CONSUMER.NAMES." + stream},
		{subject: "$JS.API.CONSUMER.LIST." + stream},
		{subject: "$JS.API.CONSUMER.INFO." + stream + ".*"},
		{subject: "$JS.API.CONSUMER.DELETE." + stream + ".*"},
		{subject: createConsumer + stream + ".>", via: createGuarded + stream + ".>"},
		{subject: "$JS.API.CONSUMER.DURABLE.CREATE." + stream + ".*", via: createGuardedDurable + stream + ".*"},
		{subject: "$JS.API.CONSUMER.MSG.NEXT." + stream + ".*", many: true},
		{subject: "$JS.ACK." + stream + ".>"},
	}
}

// guestServices show how long the queue is, and what it set aside.
func guestServices(prefix string) []service {
	return append(readServices(RejectedStream(prefix)),
		service{subject: "$JS.API.INFO"}, service{subject: "$JS.API.STREAM.NAMES"}, service{subject: "$JS.API.STREAM.INFO." + QueueStream(prefix)})
}

func observerServices(prefix string) []service {
	services := guestServices(prefix)
	for n := range journal.MaxPartitions {
		services = append(services, readServices(journal.StreamName(prefix, n))...)
	}
	return services
}

func submitterServices(prefix string) []service {
	return append(guestServices(prefix),
		service{subject: prefix + ".goals.submit"}, service{subject: prefix + ".goals.queue"},
		service{subject: prefix + ".cmd.>"}, service{subject: "$SRV.>", many: true})
}

// accounts returns the part of the server's configuration that says who may do what.
func accounts(c Config, s secret) string {
	node := &account{JetStream: map[string]int{"max_consumers": maxConsumers}, Users: []user{{Name: roleNode, Password: s.password(roleNode)}}}
	all := map[string]*account{nodeAccount: node}
	// Every server of a cluster must know the accounts, whichever of them takes the clients.
	if c.Reachable() {
		feeds := []string{c.prefix() + ".events.>", c.prefix() + ".live.>", c.prefix() + ".goals.rejected"}
		for _, feed := range feeds {
			node.Exports = append(node.Exports, export{Stream: feed})
		}
		all["OBSERVER"] = node.admit(user{Name: Observer, Password: s.password(Observer)}, feeds, observerServices(c.prefix()))
		all["SUBMITTER"] = node.admit(user{Name: Submitter, Password: s.password(Submitter)}, feeds, submitterServices(c.prefix()))
	}
	text, _ := json.Marshal(map[string]map[string]*account{"accounts": all}) // it holds nothing that could fail
	return string(text)
}

// admit exports the services, and returns an account in which u has those and the feeds.
func (a *account) admit(u user, feeds []string, services []service) *account {
	guest := &account{}
	u.Permissions = map[string][]string{"subscribe": append(slices.Clone(feeds), "_INBOX.>")}
	for _, feed := range feeds {
		guest.Imports = append(guest.Imports, imported{Stream: source{nodeAccount, feed}})
	}
	for _, s := range services {
		e := export{Service: s.subject, Patience: "1h"}
		if s.via != "" {
			e.Service = s.via
		}
		if s.many {
			e.Response = "stream"
		}
		a.Exports = append(a.Exports, e)
		guest.Imports = append(guest.Imports, imported{Service: source{nodeAccount, e.Service}, To: s.subject})
		u.Permissions["publish"] = append(u.Permissions["publish"], s.subject)
	}
	guest.Users = []user{u}
	return guest
}
