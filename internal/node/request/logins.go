package request

import "regexp"

// login matches what stands between a URL's scheme and its host, also as JSON may escape it.
// It takes too much rather than too little, since a password may hold any sign.
var login = regexp.MustCompile(`(?i)((?::|\\u003a)(?:\\?/|\\u002f){2})(?:[^"\\\n]|\\.)*(@|\\u0040)`)

// HideLogins takes the user names and passwords out of the URLs in a text.
func HideLogins(text string) string { return login.ReplaceAllString(text, "${1}***${2}") }
