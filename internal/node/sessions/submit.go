package sessions

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	"harness-node/actors"
	"harness-node/actors/session"
	"harness-node/client"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/goal"
	"harness-node/internal/node/request"
	"harness-node/internal/node/store"
	"harness-node/internal/refusal"
)

// maxAfter bounds the goals that one comes after, whose results all go into its first message.
const maxAfter = 100

// Scope is what a submission belongs to. Its "id" counts within that.
type Scope struct {
	events.Payer
	// Capped says that the payer is about to get a cap on dollars, if it has none yet.
	Capped bool
}

// SessionID is that of the submission with this "id". No id holds a control character, so scopes never meet.
func (sc Scope) SessionID(id string) string {
	if sc.Batch != "" {
		return events.SessionIDFor("\x00batch\x00" + sc.Batch + "\x00" + id)
	}
	return events.SessionIDFor(request.KeyOf(sc.Submitter, id))
}

// Earlier is the session that a name in "after" stands for. Outside a batch, that may be a session's own ID.
func (sc Scope) Earlier(name string) string {
	if sc.Batch == "" && events.ValidSessionID(name) {
		return name
	}
	return sc.SessionID(name)
}

// Draft is a submission that has been checked, and is ready to be stored.
type Draft struct {
	sessionID string
	setup     events.SessionCreated
	// repoWithLogin is set if the repository's URL holds a login, which no event may.
	repoWithLogin string
}

// Submit puts a goal in the backlog. The same ID, or else idempotency key, gives the same session.
func (s *Service) Submit(ctx context.Context, to request.Target, asked client.Submission) (client.Submitted, error) {
	scope := Scope{Payer: events.Payer{Submitter: request.CallerOf(ctx).Submitter()}}
	key := cmp.Or(asked.ID, to.Key)
	if err := request.CheckLine("id", key, request.MaxKeyBytes); err != nil {
		return client.Submitted{}, err
	}
	id := events.NewSessionID()
	if key != "" {
		id = scope.SessionID(key)
	}
	draft, refused := s.Draft(ctx, scope, id, asked)
	if refused == nil {
		refused = s.checkAfter(ctx, draft, asked.After)
	}
	if refused == nil {
		return s.Enqueue(ctx, draft, asked, time.Now())
	}
	// What was valid when it was first sent, as before its deadline, is still a repeat.
	if repeats, err := s.Repeats(ctx, id, asked); repeats {
		return client.Submitted{SessionID: id}, err
	}
	return client.Submitted{}, refused
}

// Draft checks all of a submission that can be checked without its files, apart from whether
// the goals that it comes after exist.
func (s *Service) Draft(ctx context.Context, scope Scope, sessionID string, asked client.Submission) (Draft, error) {
	if err := goal.Validate(asked.Goal, time.Now()); err != nil {
		return Draft{}, request.Invalid("%v", err)
	}
	if len(asked.After) > maxAfter {
		return Draft{}, request.Invalid("after: must name at most %d goals, not %d", maxAfter, len(asked.After))
	}
	setup, hasLogin, err := s.describe(asked.NewSession)
	if err := cmp.Or(s.Models.CheckEvaluator(asked.Goal), err, checkGitTerms(asked)); err != nil {
		return Draft{}, err
	}
	if err := s.chooseModel(&setup, setup.Workdir, asked.Model); err != nil {
		return Draft{}, err
	}
	setup.Payer, setup.GoalID, setup.Priority, setup.TermsDigest = scope.Payer, asked.ID, asked.Priority, Digest(asked)
	setup.Ref, setup.SetupCommand, setup.Push = asked.Ref, asked.Setup, asked.Push
	setup.Submission = &events.Submission{Goal: goal.Merge(goal.Defaults, asked.Goal), DefaultModel: asked.Model == ""}
	for _, id := range asked.After {
		setup.After = append(setup.After, scope.Earlier(id))
	}
	draft := Draft{sessionID: sessionID, setup: setup}
	if hasLogin {
		draft.repoWithLogin = asked.Repo
	}
	return draft, s.Supervisor.CheckSubmission(ctx, setup, scope.Capped)
}

// Label gives the draft those of the labels that it does not have. They are no part of its terms.
func (d *Draft) Label(labels map[string]string) error {
	if len(labels) > 0 {
		own := d.setup.Labels
		d.setup.Labels = maps.Clone(labels)
		maps.Copy(d.setup.Labels, own)
	}
	return request.CheckLabels(d.setup.Labels)
}

// checkAfter refuses a goal that comes after one which does not exist, or after itself.
func (s *Service) checkAfter(ctx context.Context, draft Draft, names []string) error {
	for i, id := range draft.setup.After {
		if id == draft.sessionID {
			return request.Invalid("after: the goal %q cannot come after itself", names[i])
		}
		if exists, err := s.Store.Exists(ctx, id); err != nil || !exists {
			return cmp.Or(err, request.Invalid("after: there is no goal with the id %.80q", names[i]))
		}
	}
	return s.CheckCycles(ctx, map[string][]string{draft.sessionID: draft.setup.After})
}

// Digest identifies a submission's terms. Its deadline is none of them, since "in 8 hours" is
// another time whenever it is sent, and neither is a password.
func Digest(asked client.Submission) string {
	asked.ID, asked.Deadline, asked.Repo = "", time.Time{}, request.HideLogins(asked.Repo)
	return request.Digest(asked)
}

// Enqueue stores a draft, which takes its place in the backlog as of arrived.
func (s *Service) Enqueue(ctx context.Context, draft Draft, asked client.Submission, arrived time.Time) (client.Submitted, error) {
	submitted := client.Submitted{SessionID: draft.sessionID}
	if draft.repoWithLogin != "" {
		if repeats, err := s.Repeats(ctx, draft.sessionID, asked); repeats || err != nil {
			return submitted, err
		}
		if err := s.Store.PutObject(ctx, draft.sessionID, store.LoginObject, []byte(draft.repoWithLogin)); err != nil {
			return submitted, err
		}
	}
	var err error
	if submitted.Created, err = s.Supervisor.Submit(ctx, draft.sessionID, draft.setup, arrived); submitted.Created || err != nil {
		return submitted, err
	}
	if repeats, err := s.Repeats(ctx, draft.sessionID, asked); !repeats {
		return submitted, cmp.Or(err, refusal.New(refusal.Unavailable, "a session with this id is being deleted: try again"))
	}
	return submitted, nil
}

// Repeats reports whether the submission has been stored before, and finishes one that a crash
// cut short. It refuses one whose session was made from other terms.
func (s *Service) Repeats(ctx context.Context, sessionID string, asked client.Submission) (bool, error) {
	first, err := s.body(ctx, sessionID, 1)
	created, exists := first.(*events.SessionCreated)
	if !exists {
		return false, err
	}
	same := created.TermsDigest == Digest(asked)
	if created.TermsDigest == "" {
		if same, err = s.repeatsUndigested(ctx, sessionID, asked); err != nil {
			return false, err
		}
	}
	if !same {
		return false, refusal.New(refusal.Conflict, "id: it was submitted before with different terms, as session %s; use another id, or delete that session", sessionID)
	}
	err = cmp.Or(s.replaceLogin(ctx, sessionID, asked.Repo), s.EnsureIndexed(ctx, sessionID))
	return err == nil, err
}

// replaceLogin lets a repeated submission put a wrong password right, for as long as the session may need it.
func (s *Service) replaceLogin(ctx context.Context, sessionID, repo string) error {
	if request.HideLogins(repo) == repo {
		return nil
	}
	if state, err := actors.Load(ctx, s.Store, sessionID); err != nil || !store.NeedsLogin(state.Setup) {
		return err
	}
	return s.Store.PutObject(ctx, sessionID, store.LoginObject, []byte(repo))
}

// repeatsUndigested compares the goal of a session that an earlier version stored. That took
// two events, so the goal may be missing.
func (s *Service) repeatsUndigested(ctx context.Context, sessionID string, asked client.Submission) (bool, error) {
	second, err := s.body(ctx, sessionID, 2)
	if second == nil && err == nil {
		_, err = s.SendFirst(ctx, sessionID, session.PursueGoal{Goal: asked.Goal})
	}
	set, isGoal := second.(*events.GoalSet)
	return !isGoal || Digest(client.Submission{Goal: set.Goal}) == Digest(client.Submission{Goal: goal.Merge(goal.Defaults, asked.Goal)}), err
}

// body is that of one event, or nil if there is no such event.
func (s *Service) body(ctx context.Context, sessionID string, seq uint64) (events.Body, error) {
	record, err := s.Store.Get(ctx, sessionID, seq)
	if errors.Is(err, journal.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	e, err := record.Event()
	return e.Body, err
}
