package influxdb

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/rdmastat/rdmastat/plugins/outputs/internal/credentials"
)

// secret is a password or token, given in the configuration or in a file of its own.
type secret struct {
	key, value, file string
}

func newSecret(key, value, file string) (secret, error) {
	s := secret{key: key, value: value, file: file}
	switch {
	case value != "" && file != "":
		return s, fmt.Errorf("%s_file: %[1]s is set too; keep one of them", key)
	case file != "":
		err := s.read()
		return s, err
	case strings.ContainsFunc(value, unicode.IsControl):
		return s, fmt.Errorf("%s: contains a line break or control character; remove it", key)
	default:
		return s, nil
	}
}

func (s *secret) read() error {
	value, err := credentials.ReadSecret(s.key, s.file)
	if err == nil {
		s.value = value
	}
	return err
}

// refresh reads the file again, and reports whether the secret has been rotated.
func (s *secret) refresh() bool {
	info, err := os.Stat(s.file)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	old := s.value
	return s.read() == nil && s.value != old
}

// redactor blanks out credentials in text from a server or proxy, which may echo a request.
type redactor struct {
	secrets []string // the longest first, as one may contain another
}

func (r *redactor) add(secret string) {
	quoted, _ := json.Marshal(secret) // cannot fail for a string
	for _, form := range []string{secret, url.QueryEscape(secret), string(quoted[1 : len(quoted)-1])} {
		if form != "" && !slices.Contains(r.secrets, form) {
			r.secrets = append(r.secrets, form)
		}
	}
	slices.SortFunc(r.secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
}

func (r *redactor) addLogin(user, password string) {
	r.add(password)
	r.add(basicAuth(user, password))
}

func (r *redactor) addURL(u *url.URL) {
	if u.User != nil {
		password, _ := u.User.Password()
		r.addLogin(u.User.Username(), password)
	}
	r.add(u.Query().Get("p")) // the password of 1.x
	for _, values := range u.Query() {
		for _, v := range values {
			r.addPossibleSecret(v)
		}
	}
}

// addPossibleSecret is for a value that may be a credential, perhaps after a word such as Bearer.
// Blanking out every "1" or "on" would only garble the server's reason.
func (r *redactor) addPossibleSecret(value string) {
	if len(value) < 4 {
		return
	}
	r.add(value)
	if _, rest, ok := strings.Cut(value, " "); ok {
		r.addPossibleSecret(rest)
	}
}

func (r *redactor) redact(text string) string {
	var pairs []string
	for _, s := range r.secrets {
		pairs = append(pairs, s, "[redacted]")
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

func basicAuth(user, password string) string {
	return base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
}

// display leaves out the parts of a URL that can hold credentials.
func display(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}
