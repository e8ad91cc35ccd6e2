package config

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"harness-node/internal/util/textfile"
)

// TokenVariable holds the token that opens a node's API.
const TokenVariable = "HARNESS_RUN_TOKEN"

// Files that a node keeps in its data folder.
const (
	tokenFile   = "token"
	addressFile = "address"
	certFile    = "certificate"
	nameFile    = "node-name"
)

// Token returns the token that a serve asks for: the environment's, or else one
// that is made once and kept in session_dir.
func (c Config) Token() (string, error) {
	if token := strings.TrimSpace(os.Getenv(TokenVariable)); token != "" {
		return token, nil
	}
	return readOrCreate(filepath.Join(c.SessionDir, tokenFile), rand.Text)
}

// Announce records the URL of this machine's serve, for Local to find.
func (c Config) Announce(url string) error {
	return writeAtomically(filepath.Join(c.SessionDir, addressFile), url)
}

// AnnounceCertificate records the certificate, in DER, that this machine's serve shows.
func (c Config) AnnounceCertificate(der []byte) error {
	return writeAtomically(filepath.Join(c.SessionDir, certFile), base64.StdEncoding.EncodeToString(der))
}

// LocalCertificate returns what AnnounceCertificate recorded, or nothing.
func (c Config) LocalCertificate() []byte {
	line, _ := readLine(filepath.Join(c.SessionDir, certFile))
	der, _ := base64.StdEncoding.DecodeString(line)
	return der
}

// Local returns the URL of the serve that last ran on session_dir, and the token
// that Token gives it. Either is empty if there is none; nothing is made.
func (c Config) Local() (url, token string) {
	url, _ = readLine(filepath.Join(c.SessionDir, addressFile))
	token, _ = readLine(filepath.Join(c.SessionDir, tokenFile))
	return url, cmp.Or(strings.TrimSpace(os.Getenv(TokenVariable)), token)
}

var (
	// A name is part of subjects and of node IDs.
	validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$`)
	hostLabel = regexp.MustCompile(`[A-Za-z0-9][A-Za-z0-9-]{0,31}`)
)

// NodeName returns the lasting name of the node whose data is in dir. It is made
// on first use, from the host's name and a suffix that tells nodes on one host apart.
func NodeName(dir string) (string, error) {
	path := filepath.Join(dir, nameFile)
	name, err := readOrCreate(path, func() string {
		host, _ := os.Hostname()
		return strings.ToLower(cmp.Or(hostLabel.FindString(host), "node") + "-" + rand.Text()[:6])
	})
	if err == nil && !validName.MatchString(name) {
		return "", fmt.Errorf(`%s: a node's name is at most 63 letters, digits, "-" and "_"`, path)
	}
	return name, err
}

// readOrCreate returns the line in the file at path, which it fills first if need be.
func readOrCreate(path string, generate func() string) (string, error) {
	line, err := readLine(path)
	if line != "" || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return line, err
	}
	line = generate()
	return line, writeAtomically(path, line)
}

func readLine(path string) (string, error) {
	data, err := os.ReadFile(path)
	return strings.TrimSpace(textfile.Decode(data)), err
}

// writeAtomically writes a file that only its owner can read, whole or not at all.
func writeAtomically(path, line string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.WriteString(line + "\n")
	if err := errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}
