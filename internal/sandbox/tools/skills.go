package tools

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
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
type skill struct{ file, description string }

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
			description, ok := t.describeSkill(root, skillFile)
			if !ok {
				root.Close()
				continue
			}
			t.skills = append(t.skills, skill{filepath.Join(folder, skillFile), description})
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
			if description, ok := t.describeSkill(root, file); ok {
				skills, seen[name] = append(skills, skill{file, description}), true
			}
		}
	}
	return skills
}

// describeSkill leaves out a broken skill, which is no reason to refuse a session.
func (t *Toolbox) describeSkill(root *os.Root, file string) (description string, ok bool) {
	text, err := readText(root, file, maxInstructionBytes)
	if err == nil {
		description, err = skillDescription(text)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.logger.Warn("skill left out", "file", filepath.Join(root.Name(), file), "error", err)
	}
	return description, err == nil
}

func skillDescription(text string) (string, error) {
	rest, opened := strings.CutPrefix(strings.TrimSpace(text), "---")
	front, _, closed := strings.Cut(rest, "\n---")
	if !opened || !closed {
		return "", errors.New(`it must begin with front matter between "---" lines`)
	}
	var fields struct{ Description string }
	if err := yaml.Unmarshal([]byte(front), &fields); err != nil {
		return "", err
	}
	description := strings.Join(strings.Fields(fields.Description), " ")
	if description == "" {
		return "", errors.New("description is missing")
	}
	return fmt.Sprintf("%.*s", maxDescriptionRunes, description), nil
}
