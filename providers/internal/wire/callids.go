package wire

import "harness-node/events"

// callIDs gives a model back the IDs that its server gave its calls. Some models read
// them, and some servers tie signed reasoning to them. But servers also repeat IDs, which
// no request may do, so each is used once, by its first call; the others keep the runtime's.
type callIDs struct {
	taken map[string]bool
	// replaced maps the runtime's ID of a call to the server's, for the call's result.
	replaced map[string]string
}

func (ids *callIDs) forCall(call *events.Part) string {
	id := call.ProviderCallID
	// A model may imitate the runtime's IDs, and so take one that a later call has.
	if id == "" || ids.taken[id] || events.IsCallID(id) {
		return call.CallID
	}
	if ids.taken == nil {
		ids.taken, ids.replaced = map[string]bool{}, map[string]string{}
	}
	ids.taken[id], ids.replaced[call.CallID] = true, id
	return id
}

func (ids *callIDs) forResult(callID string) string {
	if id, ok := ids.replaced[callID]; ok {
		return id
	}
	return callID
}
