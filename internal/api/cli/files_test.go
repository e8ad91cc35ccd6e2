package cli

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
)

func TestADownloadThatBreaksLeavesTheOldFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "backup")
	if err := writeFile(path, strings.NewReader("old")); err != nil {
		t.Fatal(err)
	}
	err := writeFile(path, io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrUnexpectedEOF)))
	content, _ := os.ReadFile(path)
	files, _ := os.ReadDir(dir)
	if err == nil || string(content) != "old" || len(files) != 1 {
		t.Errorf("error %v, content %q, files %v", err, content, files)
	}
}
