package secrets

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var (
	// secretParts make a name secret wherever they occur, as in PGPASSWORD, and secretWords only as whole words.
	secretParts = strings.Fields("SECRET TOKEN PASSWORD PASSWD PASSPHRASE CREDENTIAL APIKEY ACCESSKEY PRIVATEKEY AUTHKEY")
	secretWords = strings.Fields("KEY KEYS PASS PWD PW AUTH AUTHORIZATION BEARER COOKIE JWT PAT SALT PEPPER CREDS MNEMONIC WEBHOOK")
	// A name that ends in one of aboutWords says something about a secret, and holds none.
	aboutWords = strings.Fields(`
		FILE PATH DIR SOCK URL URI ENDPOINT HOST DOMAIN PORT REGION NAME HEADER PREFIX USER USERNAME EMAIL
		TYPE MODE METHOD PROVIDER BACKEND ALGORITHM ISSUER AUDIENCE SCOPE SCOPES ENABLED
		TTL TIMEOUT EXPIRY EXPIRES EXPIRATION LIFETIME IN LENGTH LIMIT`)

	// placeholders are what examples and local services have for a password.
	placeholders = strings.Fields(`
		true false yes none null nil undefined todo test testing dev development local example dummy default
		user root admin guest pass passwd password pwd secret token changeme postgres mysql redis`)

	wordStart = regexp.MustCompile(`([a-z])([A-Z])`)
	// reference is a value that a shell, a template or a format string fills in.
	reference = regexp.MustCompile(`^(\$[A-Z_][A-Z0-9_]*|\$[a-z_]+|[$#]?\{.*\}|\$\(.*\)|<.*>|\[.*\]|%[sv]|%\(\w+\)s|%\w+%)$`)
	filePath  = regexp.MustCompile(`^(~|\.{0,2})/([a-z0-9_/-]*|[\w /-]*\.[\w ./-]*)$`)
	// setting is one pair of a URL's query or of a connection string.
	setting = regexp.MustCompile(`(?:^|[?&; ])(\w+)=([^&; ]+)`)
	// login is lenient, since people write "/", "#" and "@" into a URL's password unescaped.
	login    = regexp.MustCompile(`(?:^|://)[^\s:/@]*:([^\s,]+)@`)
	portPath = regexp.MustCompile(`^(\d*/|//)`)
)

// IsSecretName reports whether a variable, header or setting of this name holds a secret.
func IsSecretName(name string) bool {
	name = strings.ToUpper(wordStart.ReplaceAllString(name, "${1}_$2"))
	words := strings.FieldsFunc(name, func(r rune) bool { return !isAlphanumeric(r) })
	switch {
	case len(words) == 0, name == "PWD", strings.HasSuffix(name, "PUBLIC_KEY"), strings.Contains(name, "TOKENIZER"):
		return false
	case strings.HasSuffix(name, "WEBHOOK_URL"): // whoever has the address can post to it
		return true
	case slices.Contains(aboutWords, words[len(words)-1]):
		return false
	}
	return slices.ContainsFunc(secretParts, func(part string) bool { return strings.Contains(name, part) }) ||
		slices.ContainsFunc(words, func(word string) bool { return slices.Contains(secretWords, word) })
}

// secretsOf lists the secrets in a named value.
func secretsOf(name, value string) (found []string) {
	if IsSecretName(name) && !filePath.MatchString(value) {
		found = append(found, value)
	}
	for _, match := range login.FindAllStringSubmatch(strings.ReplaceAll(value, "://", " ://"), -1) {
		if password := match[1]; !portPath.MatchString(password) && !strings.Contains(value, "@sha256:") { // not an image and its digest
			plain, _ := url.PathUnescape(password)
			found = append(found, password, plain)
		}
	}
	for _, at := range passwordsInURLs(value) {
		found = append(found, value[at.start:at.end])
	}
	for _, pair := range setting.FindAllStringSubmatch(value, -1) {
		if IsSecretName(pair[1]) || strings.EqualFold(pair[1], "pwd") {
			found = append(found, pair[2])
		}
	}
	return found
}

// isPlaceholder reports whether a value only stands where a secret would.
func isPlaceholder(value string) bool {
	return len(value) < 4 || strings.Trim(value, value[:1]) == "" || slices.Contains(placeholders, strings.ToLower(value)) ||
		reference.MatchString(value) && !strings.Contains(value, `":`) // JSON is no template
}

// isOrdinary reports whether a value is likely to occur in text that has nothing to do with it.
func isOrdinary(value string) bool { return len(value) < 8 || len(value) < 14 && isWordOrNumber(value) }

func isWordOrNumber(value string) bool {
	only := func(text string, is func(rune) bool) bool { return strings.TrimFunc(text, is) == "" }
	return only(value, unicode.IsDigit) || only(value, unicode.IsUpper) || only(value, unicode.IsLetter) && only(value[1:], unicode.IsLower)
}

func isAlphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
