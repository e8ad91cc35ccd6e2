package commands

import (
	"net/http"
	"slices"

	"harness-node/internal/node"
)

// Table returns every command, with handlers that work on n. The rows of a zero
// Node cannot be run, but describe the commands just as well.
//
// The rows are kept by topic, each beside the requests and handlers that only it
// needs. The tests name whatever else a new row calls for: a method of the Go
// client, a line in the docs, and a fresh AsyncAPI document.
func Table(n *node.Node) []Command {
	table := slices.Concat(sessionRows(n), steeringRows(n), batchRows(n), scheduleRows(n), dataRows(n), nodeRows(n), tokenRows(n))
	for i, c := range table {
		table[i] = guarded(n, c)
	}
	return table
}

func get(path, operationID string) Route {
	return Route{http.MethodGet, path, http.StatusOK, operationID}
}

func post(path string, status int, operationID string) Route {
	return Route{http.MethodPost, path, status, operationID}
}

func del(path, operationID string) Route {
	return Route{http.MethodDelete, path, http.StatusNoContent, operationID}
}
