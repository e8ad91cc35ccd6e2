package tools

import (
	"context"
	"os"
	"strings"
	"time"

	"harness-node/internal/sandbox/realpath"
	"harness-node/internal/sandbox/usergit"
)

const (
	gitTimeout        = 5 * time.Second
	maxGitOutputBytes = 1 << 20
)

// checkoutOf returns the top of the git checkout that dir lies in, or "". A home folder
// that is kept in git is no project.
func checkoutOf(dir string) string {
	top := usergit.Top(dir)
	if home, err := os.UserHomeDir(); err == nil && top != "" && top != dir && realpath.Within(realpath.Of(home), top) {
		return ""
	}
	return top
}

// checkout is the session's, or "". Only a workdir can lie below its top.
func (r *Runner) checkout() string {
	if dir := r.reached(); r.session.Workdir {
		return checkoutOf(dir)
	} else if usergit.IsTop(dir) {
		return dir
	}
	return ""
}

// git reads the workspace's repository. It runs in the session's sandbox, writes nothing, and
// starts no program that the repository names: no monitor, no hook, and no fetch of a missing object.
func (r *Runner) git(ctx context.Context, args ...string) (output string, ok bool) {
	if r.checkout() == "" {
		return "", false
	}
	var printed firstBytes
	c := r.command()
	c.Argv = append([]string{"git", "--no-optional-locks", "-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null"}, args...)
	c.Env, c.Stdout, c.Timeout = []string{"GIT_ALLOW_PROTOCOL=none", "GIT_NO_LAZY_FETCH=1"}, &printed, gitTimeout
	result, err := r.box.sandbox.Run(ctx, c)
	return string(printed), err == nil && result.ExitCode == 0
}

type firstBytes []byte

func (b *firstBytes) Write(p []byte) (int, error) {
	*b = append(*b, p[:min(len(p), maxGitOutputBytes-len(*b))]...)
	return len(p), nil
}

// gitStatus is "git status" with the repository's filters turned off. It would run them on any file whose time has changed.
func (r *Runner) gitStatus(ctx context.Context) (status string, ok bool) {
	keys, ok := r.git(ctx, "config", "--list", "--name-only", "--null")
	if !ok || len(keys) == maxGitOutputBytes {
		return "", false
	}
	var args []string
	for key := range strings.SplitSeq(keys, "\x00") {
		if !strings.HasPrefix(key, "filter.") {
			continue
		} else if strings.Contains(key, "=") { // -c cannot name it
			return "", false
		}
		args = append(args, "-c", key+"=")
	}
	return r.git(ctx, append(args, "status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--no-renames", "--untracked-files=normal", "--ignore-submodules=all")...)
}
