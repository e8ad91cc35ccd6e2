package cli

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"

	"github.com/rogpeppe/go-internal/testscript"

	"harness-node/internal/util/must"
)

// writeCertificate writes a self-signed certificate for 127.0.0.1 and example.com: certificate CERT KEY
func writeCertificate(ts *testscript.TestScript, _ bool, args []string) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	pair := server.TLS.Certificates[0]
	for i, block := range []*pem.Block{{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}, {Type: "PRIVATE KEY", Bytes: must.Get(x509.MarshalPKCS8PrivateKey(pair.PrivateKey))}} {
		ts.Check(os.WriteFile(ts.MkAbs(args[i]), pem.EncodeToMemory(block), 0o600))
	}
}
