package main

import (
	"fmt"
	"os/exec"
	"regexp"
)

var tableRow = regexp.MustCompile(`(?m)\| .* \|$`)

// bill needs hours to pass on a fake clock, which only a test can have. So its cases are
// tests of the source tree, and -binary and -shrink do not apply.
func bill() {
	output, err := exec.CommandContext(ctx, "go", "test", "-count=1", "-v", "-run", "^TestBill", "harness-node/actors").CombinedOutput()
	require(err == nil, "%v\n%s", err, output)
	header("Case", "Without", "With", "Ratio")
	for _, line := range tableRow.FindAll(output, -1) {
		fmt.Printf("%s\n", line)
	}
}
