//go:build unix

package tools

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"harness-node/tool"
)

const madeUp = "made-up-9f3k2m8q7w1z"

// userGit runs a script outside the sandbox, as the user would.
func (l lab) userGit(script string) {
	l.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		l.Skip(err)
	}
	cmd := exec.Command("sh", "-ec", "export GIT_CONFIG_GLOBAL=/dev/null; git init -qb main; git config user.name a; git config user.email a@b; "+script)
	cmd.Dir = l.session.Dir
	if output, err := cmd.CombinedOutput(); err != nil {
		l.Fatal(err, string(output))
	}
}

func TestEverySourceOfOutputIsMasked(t *testing.T) {
	l := newLab(t, Config{})
	const mask = "[masked:API_KEY]"
	l.gives("bash", args{"command": "echo API_KEY=" + madeUp + " > .env; cat .env"}, "API_KEY="+mask+"\n")
	l.gives("bash", args{"command": `. ./.env; printf %s ${API_KEY:0:9}; sleep 0.02; echo ${API_KEY:9} ${#API_KEY}`}, mask+" 20\n")
	for _, ending := range []string{"true", "false"} {
		if output, _, err := l.Check(t.Context(), "cat .env; "+ending); err != nil || !strings.Contains(output.Text, mask) {
			t.Errorf("the check printed %q, %v", output.Text, err)
		}
	}
	job := strings.Trim(strings.Fields(l.ok("bash", args{"command": "until [ -e go ]; do sleep 0.01; done; cat .env", "background": true}))[1], ".")
	put(t, l.path("go"), "")
	l.box.secrets.Add("rotated", "made-up-later-4h7d0s")
	l.box.tools["quote"] = tool.New("quote", "", func(context.Context, tool.Call, struct{}) (tool.Result, error) {
		return tool.Result{}, fmt.Errorf("%s and made-up-later-4h7d0s were refused", madeUp)
	})
	l.fails("quote", args{}, mask+" and [masked:rotated] were")
	cut := fmt.Sprintf(". ./.env; head -c %d /dev/zero | tr '\\0' ' '; echo $API_KEY; head -c %d /dev/zero | tr '\\0' ' '", maxOutputBytes/2-12, maxOutputBytes)
	for source, text := range map[string]string{
		"wait": l.AwaitJob(t.Context(), job).Text, "job": l.ok("job", args{"id": job, "action": "read"}),
		"read_file": l.ok("read_file", args{"path": ".env"}), "a cut": l.ok("bash", args{"command": cut}),
	} {
		if !strings.Contains(text, mask) || strings.Contains(text, madeUp[:8]) {
			t.Errorf("%s gave %.200q", source, strings.TrimSpace(text))
		}
	}
}

func TestAMaskIsNotWrittenBack(t *testing.T) {
	l := newLab(t, Config{})
	put(t, l.path(".env"), "PORT=80\nAPI_KEY="+madeUp+"\n")
	shown := "PORT=81\nAPI_KEY=[masked:API_KEY]\n"
	l.fails("bash", args{"command": "echo '" + shown + "' > .env"}, "nothing was run")
	l.fails("write_file", args{"path": ".env", "content": shown}, "nothing was written")
	l.fails("edit_file", args{"path": ".env", "old": "PORT=80\n", "new": shown}, "nothing was written")
	l.ok("edit_file", args{"path": ".env", "old": "PORT=80", "new": "PORT=81"})
	l.holds(".env", "PORT=81\nAPI_KEY="+madeUp+"\n")
	l.gives("bash", args{"command": "echo '[masked:OTHER]'"}, "[masked:OTHER]\n")
}

func TestCommittedValuesAreNoSecrets(t *testing.T) {
	l := newLab(t, Config{})
	put(t, l.path("app/.env.test"), "JWT_SECRET=for-tests-only\n")
	l.userGit("git add .; git commit -qm first; echo API_KEY=" + madeUp + " >> app/.env.test")
	l.gives("bash", args{"command": "cat app/.env.test"}, "JWT_SECRET=for-tests-only\nAPI_KEY=[masked:API_KEY]\n")
}

func TestAWorkdirsSecretsIncludeThoseOfItsCheckout(t *testing.T) {
	l := newLab(t, Config{})
	l.userGit("mkdir app; echo API_KEY=" + madeUp + " > .env")
	below := open(t, l.box, Session{ID: "below", Dir: l.path("app"), Private: filepath.Join(t.TempDir(), "private"), Workdir: true})
	if got := below.Mask(t.Context(), madeUp); got != "[masked:API_KEY]" {
		t.Errorf("got %q", got)
	}
}
