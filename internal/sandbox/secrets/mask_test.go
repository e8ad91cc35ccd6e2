package secrets

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const made = "made-up-9f3k2m8q7w1z"

func session(env ...string) *Set {
	s := new(Set).ForSession()
	s.AddEnvironment(env)
	return s
}

func TestMask(t *testing.T) {
	s := session("DEPLOY_TOKEN="+made, "DB_PASS=hunter2", `PGPASSWORD=a"b/c d+e9`, "A_KEY=overlap-12345", "B_KEY=12345-overlap",
		"DATABASE_URL=postgres://app:p%40ss-w0rd-x@db/app", "RAW_URL=mysql://app:sl/ash#w0rd@db/app",
		"JDBC=jdbc:postgresql://db/app?user=app&password=qu3ry-w0rd", "Authorization=Bearer made-up-bearer-0123456789")
	for text, want := range map[string]string{
		"x" + made + made + "y":                                          "x[masked:DEPLOY_TOKEN][masked:DEPLOY_TOKEN]y",
		`DB_PASS=hunter2 {"DB_PASS": "hunter2"}`:                         `DB_PASS=[masked:DB_PASS] {"DB_PASS": "[masked:DB_PASS]"}`,
		`{"p":"a\"b/c d+e9"} a%22b%2Fc+d%2Be9 ok`:                        `{"p":"[masked:PGPASSWORD]"} [masked:PGPASSWORD] ok`,
		"(overlap-12345-overlap)":                                        "([masked:A_KEY])",
		"postgres://app:p%40ss-w0rd-x@db p@ss-w0rd-x":                    "postgres://app:[masked:DATABASE_URL]@db [masked:DATABASE_URL]",
		"(sl/ash#w0rd, qu3ry-w0rd)":                                      "([masked:RAW_URL], [masked:JDBC])",
		"sent made-up-bearer-0123456789 twice":                           "sent [masked:Authorization] twice",
		"origin https://me:n0t-known@host/x (fetch)":                     "origin https://me:[masked:password]@host/x (fetch)",
		"https://made_0123456789abcdefghij@host/x":                       "https://[masked:password]@host/x",
		"assert 'made-up-9f...8q7w1z' == ''":                             "assert '[masked:DEPLOY_TOKEN]...[masked:DEPLOY_TOKEN]' == ''",
		"-9f3k2m\n[job_1 is running]":                                    "[masked:DEPLOY_TOKEN]\n[job_1 is running]",
		"=\x00" + strings.Join(strings.Split(made, ""), "\x00") + "\x00": "=\x00[masked:DEPLOY_TOKEN]\x00",
	} {
		if got := s.Mask(text); got != want {
			t.Errorf("%q became %q, not %q", text, got, want)
		} else if again := s.Mask(got); again != got {
			t.Errorf("masked again, %q became %q", got, again)
		}
	}
}

func TestOrdinaryTextIsLeftAlone(t *testing.T) {
	s := session("DB_PASSWORD=postgres", "SECRET_KEY=application", "PIN_SECRET=1234", "AUTH_ENABLED=true", "USE_AUTH=1", "API_KEY=",
		"TOKEN_TTL=86400000", "TOKEN_URL=https://example.com/token", "API_KEY_HEADER=X-Api-Key", "SSH_KEY=/home/me/.ssh/id_ed25519",
		"OTHER_TOKEN=${DEPLOY_TOKEN}", "PWD=/home/Me/Project1", "KEYBOARD=us-international", "GIT_AUTHOR_NAME=Some Body", "X_TOKEN=xxxxxxxxxx",
		"REGISTRY=https://host:8443/@scope/name", "DEPLOY_TOKEN="+made)
	text := `DB_PASSWORD=postgres application 1234 PIN_SECRET=12345 true 86400000 https://example.com/token X-Api-Key /home/me/.ssh/id_ed25519
${DEPLOY_TOKEN} /home/Me/Project1 us-international Some Body xxxxxxxxxx https://host:8443/@scope/name ssh://git@host/x http://[::1]:80/
postgres://user:password@localhost f"amqp://{user}:{password}@{host}" "redis://%s:%s@%s" https://me:$TOKEN@host https://me:<token>@host
["http://host:8080","me@example.com"] is made`
	if got := s.Mask(text); got != text {
		t.Errorf("it became:\n%s", got)
	}
}

func TestACutSecretIsMasked(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.StringMatching(`([G-Z][0-9][g-z]){4,20}`).Draw(t, "value")
		at := rapid.IntRange(0, len(value)).Draw(t, "at")
		s := session("A_TOKEN=" + value)
		head, tail := "> "+value[:at], value[at:]+" <"
		for _, got := range []string{s.Mask(head + "\n[...]\n" + tail), s.Mask(head) + "|" + s.Mask(tail)} {
			for i := range len(value) - minSessionPiece + 1 {
				if strings.Contains(got, value[i:i+minSessionPiece]) {
					t.Fatalf("%q shows a piece of %q", got, value)
				}
			}
		}
	})
}

func TestTheNodesKeysCannotBeGuessedFromTheirMasks(t *testing.T) {
	var node Set
	s := node.ForSession()
	key := made + made
	node.Add("old", key)
	node.Add("old", "rotated-0a1b2c3d")
	if guess := key[:minNodePiece-1]; s.Mask(guess) != guess {
		t.Error("a right guess at the key's start can be told from a wrong one")
	}
	if got := s.Mask(key + " rotated-0a1b2c3d " + key[:30]); got != "[masked:old] [masked:old] [masked:old]" {
		t.Errorf("got %q", got)
	}
	if !s.Uses("[masked:old]") || s.Uses("[masked:other]") {
		t.Error("the set does not know its masks")
	}
}

func TestHasRunAgreesWithALookAtEveryStretch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, n := rapid.StringOfN(rapid.RuneFrom([]rune("abab ")), 0, 40, -1).Draw(t, "text"), rapid.IntRange(1, 8).Draw(t, "n")
		want := false
		for start := 0; start+n <= len(text); start++ {
			want = want || !strings.Contains(text[start:start+n], " ")
		}
		if hasRun(text, "ab", n) != want {
			t.Fatalf("want %v", want)
		}
	})
}
