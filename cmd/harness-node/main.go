// Command harness-node runs goal-driven LLM agents unattended.
package main

import (
	"os"

	"harness-node/internal/api/cli"
)

// version is set for a release with -ldflags "-X main.version=v1.2.3".
var version string

func main() { os.Exit(cli.Main(version)) }
