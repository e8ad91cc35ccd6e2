package secrets

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func write(t *testing.T, dir, name, text string) {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func nothing() []byte { return nil }

func TestEnvFilesAsPeopleWriteThem(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("API_KEY=" + made + "\r\n")
	for _, text := range []string{
		"API_KEY=%", "\ufeffAPI_KEY=%\r\n", utf16, "# caf\xe9\nAPI_KEY=%\n", "export API_KEY='%' # live\n", "  api.key = % # live\n",
		"apiKey: %\n", "# OLD_TOKEN=%\n", "API_KEY=\"%\n", "NOTE=\"open\nnonsense\nAPI_KEY=\"%\"\n", "API_KEY=%#note\n", "API_KEY=`%`;\n",
		"PRIVATE_KEY=\"-----BEGIN KEY-----\r\n%\r\n-----END KEY-----\"\r\n", `PRIVATE_KEY="-----BEGIN KEY-----\n%\n-----END KEY-----"`,
		"DATABASE_URL=postgres://app:%@db/app\n", "DB=Server=db;User Id=app;Pwd=%;\n", "CREDENTIALS={\"id\":1,\"key\":\"%\"}\n",
		"SLACK_WEBHOOK=%\n",
	} {
		dir, s := t.TempDir(), session()
		text = strings.Replace(text, "%", made, 1)
		write(t, dir, ".env", text)
		s.Follow(dir).Refresh(nothing)
		if got := s.Mask(text + " (" + made + ")"); strings.Contains(strings.ReplaceAll(got, "\x00", ""), made) {
			t.Errorf("%q is shown as %q", text, got)
		}
	}
}

func TestFilesAreFollowed(t *testing.T) {
	dir, s, asked := t.TempDir(), session(), 0
	files := s.Follow(dir)
	expect := func(text, want string) {
		t.Helper()
		files.Refresh(func() []byte { asked++; return []byte("C_KEY=committed-value-1\n") })
		if got := s.Mask(text); got != want {
			t.Errorf("%q became %q, not %q", text, got, want)
		}
	}
	write(t, dir, "apps/web/src/main.js", "")
	old := time.Now().Add(-time.Hour)
	for _, folder := range []string{".", "apps", "apps/web"} {
		if err := os.Chtimes(filepath.Join(dir, folder), old, old); err != nil {
			t.Fatal(err)
		}
	}
	expect("(first-value-1)", "(first-value-1)")
	write(t, dir, "apps/web/.env.local", "A_KEY=first-value-1\n")
	expect("(first-value-1)", "([masked:A_KEY])")
	write(t, dir, "apps/web/.env.local", "A_KEY=other-value-2\n")
	expect("(first-value-1, other-value-2)", "([masked:A_KEY], [masked:A_KEY])")

	write(t, dir, ".env.example", "B_KEY=your-key-here\n")
	write(t, dir, "prod.env", "B_KEY=your-key-here\nC_KEY=committed-value-1\nDB_USER=shop_app\nDB_PASSWORD=shop_app\n")
	for range 2 {
		expect("your-key-here committed-value-1 shop_app", "your-key-here committed-value-1 shop_app")
	}
	if asked != 3 {
		t.Errorf("git was asked %d times for 3 changes", asked)
	}
}

func TestALinkOutOfTheFolderIsNotRead(t *testing.T) {
	dir, outside, s := t.TempDir(), t.TempDir(), session()
	write(t, outside, "keys", "A_KEY="+made)
	if err := os.Symlink(filepath.Join(outside, "keys"), filepath.Join(dir, ".env")); err != nil {
		t.Skip(err)
	}
	if s.Follow(dir).Refresh(nothing); s.Uses("[masked:A_KEY]") {
		t.Error("a file outside was read, so its values can be guessed from their masks")
	}
}
