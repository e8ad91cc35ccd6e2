package tools

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"harness-node/internal/sandbox"
)

const (
	skillFile           = "SKILL.md"
	maxDescriptionRunes = 1024
)

var workspaceSkillDirs = []string{".agents/skills", ".claude/skills", ".harness/skills"}

// skill is what the model is told of a skill: when to use it, and which file to read.
type skill struct {
	file, description string
	// manual keeps the skill out of the prompt. Its files can still be read when a goal names them.
	manual bool
}

// loadSkills finds the operator's skills, whose folders may be links to anywhere.
func (t *Toolbox) loadSkills(dirs []string) error {
	dirs, err := sandbox.ExpandPaths("skill_dirs", dirs)
	if err != nil {
		return err
	}
	for i, dir := range dirs {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return fmt.Errorf("skill_dirs[%d]: %w", i, err)
		}
		for _, entry := range entries {
			folder, _ := filepath.EvalSymlinks(filepath.Join(dir, entry.Name()))
			root, err := os.OpenRoot(folder)
			if err != nil {
				continue // a stray file or a broken link
			}
			found, ok := t.readSkill(root, skillFile)
			if !ok {
				root.Close()
				continue
			}
			found.file = filepath.Join(folder, skillFile)
			t.skills = append(t.skills, found)
			t.skillRoots = append(t.skillRoots, root)
		}
	}
	return nil
}

// workspaceSkills takes each name once, since projects link one of these folders to another.
func (t *Toolbox) workspaceSkills(root *os.Root) []skill {
	var skills []skill
	seen := map[string]bool{}
	for _, dir := range workspaceSkillDirs {
		if info, err := root.Stat(dir); err != nil || !info.IsDir() {
			continue
		}
		folders, _ := fs.Glob(root.FS(), dir+"/*") // fails only on a bad pattern
		for _, folder := range folders {
			name, file := path.Base(folder), path.Join(folder, skillFile)
			if info, err := root.Stat(folder); err != nil || !info.IsDir() || seen[name] {
				continue
			}
			if found, ok := t.readSkill(root, file); ok {
				skills, seen[name] = append(skills, found), true
			}
		}
	}
	return skills
}

// readSkill leaves out a skill that cannot be read, which is no reason to refuse a session.
func (t *Toolbox) readSkill(root *os.Root, file string) (found skill, ok bool) {
	text, err := readText(root, file, maxInstructionBytes)
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			t.logger.Warn("skill left out", "file", filepath.Join(root.Name(), file), "error", err)
		}
		return found, false
	}
	front, body := "", strings.TrimSpace(text)
	if rest, opened := strings.CutPrefix(body, "---"); opened {
		front, body, _ = strings.Cut(rest, "\n---")
	}
	description := frontField(front, "description")
	if description == "" {
		t.logger.Warn("skill has no description, so its first line is used", "file", filepath.Join(root.Name(), file))
		description, _, _ = strings.Cut(strings.TrimLeft(body, "-# \n"), "\n")
	}
	manual := strings.ToLower(frontField(front, "disable-model-invocation"))
	return skill{file, fmt.Sprintf("%.*s", maxDescriptionRunes, description), manual == "true" || manual == "yes"}, true
}

// frontField returns a value of the front matter, on one line. People write front matter
// that is not YAML, most often with a colon in a plain value. The field is then parsed
// by itself, and is taken as it stands if that fails too.
func frontField(front, name string) string {
	field := regexp.MustCompile(`(?m)^` + name + `[ \t]*:(.*(?:\n+[ \t].*)*)`).FindStringSubmatch(front)
	var whole map[string]yaml.Node
	var value string
	switch {
	case yaml.Unmarshal([]byte(front), &whole) == nil && whole[name].Kind == yaml.ScalarNode:
		value = whole[name].Value
	case field != nil && yaml.Unmarshal([]byte(field[1]), &value) != nil:
		value = field[1]
	}
	return strings.Join(strings.Fields(value), " ")
}
