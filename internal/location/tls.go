package location

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"os"
)

// TLS names PEM files, each of which is optional.
type TLS struct {
	CA   string // Trusted in place of the system's authorities.
	Cert string // The client's certificate.
	Key  string // Its private key, unless that is in Cert too.
}

// apply adds the files to the configuration of a rediss:// URL; a redis:// one has nil.
func (t TLS) apply(config *tls.Config) error {
	switch {
	case t == TLS{}:
		return nil
	case config == nil:
		return invalid("TLS files were given, but the store's URL starts with redis://, which is not encrypted: use rediss://")
	case t.Key != "" && t.Cert == "":
		return invalid("a TLS key was given without its certificate")
	}
	if t.CA != "" {
		pem, err := os.ReadFile(t.CA)
		if err != nil {
			return invalid("cannot read the CA's certificate: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return invalid("%q holds no certificate in PEM form", t.CA)
		}
	}
	if t.Cert != "" {
		pair, err := tls.LoadX509KeyPair(t.Cert, cmp.Or(t.Key, t.Cert))
		if err != nil {
			return invalid("cannot load the client's certificate and key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return nil
}
