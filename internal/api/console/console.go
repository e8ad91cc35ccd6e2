// Package console serves the web console: static files that talk to the HTTP API.
// They hold no data, and so need no token.
package console

import (
	"bytes"
	"embed"
	"io/fs"
	"net/http"
	"strings"
	"time"
)

// Prefix is the path of every file but the page itself, which is at "/".
const Prefix = "/console/"

// policy lets only these files run. With no Trusted Types policy allowed, the
// browser refuses every way of turning a string into markup or code.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; img-src 'self' data:; " +
	"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
	"require-trusted-types-for 'script'; trusted-types 'none'"

//go:embed static
var files embed.FS

// Handler serves the page at "/" and its files under Prefix, and leaves any other path to notFound.
func Handler(notFound http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == Prefix {
			// The page's links are relative, so it works only at the root. http.Redirect
			// would make this absolute, and lose the path under which the node is mounted.
			w.Header().Set("Location", "../")
			w.WriteHeader(http.StatusFound)
			return
		}
		name := "static/" + strings.TrimPrefix(r.URL.Path, Prefix)
		if r.URL.Path == "/" {
			name = "static/index.html"
		}
		if info, err := fs.Stat(files, name); (err != nil || info.IsDir()) && r.URL.Path != fieldsPath {
			notFound.ServeHTTP(w, r)
			return
		}
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "no-referrer")
		h.Set("Cache-Control", "no-cache") // an upgraded node must not meet an old script
		if r.URL.Path == fieldsPath {
			http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(fieldsScript()))
			return
		}
		http.ServeFileFS(w, r, files, name)
	})
}
