package httpclient

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/turnloop-go/turnloop/internal/fault"
)

const maxRedirects = 10

// parseURL never quotes a bad URL: there is no telling which part of it is secret.
func parseURL(raw string) (*url.URL, error) {
	u, err := url.Parse(raw)
	var problem string
	switch {
	case raw == "":
		problem = "is empty"
	case err != nil && strings.Contains(raw, "://"):
		problem = "is malformed (check its port, its spaces and its escapes)"
	case err != nil || u.Scheme != "http" && u.Scheme != "https":
		problem = "does not start with http:// or https://"
	case u.Hostname() == "":
		problem = "has no host"
	case u.Fragment != "":
		problem = "has a # that is not escaped"
	default:
		u.Path, u.RawPath = strings.TrimRight(u.Path, "/"), strings.TrimRight(u.RawPath, "/")
		return u, nil
	}
	return nil, fault.New(fault.ErrInvalidInput, "the agent's URL %s: it should look like https://host/agents/name", problem)
}

// at returns the URL of one of the agent's routes.
func (c *Client) at(route string) *url.URL {
	u := *c.url
	u.Path, u.RawPath = u.Path+route, u.EscapedPath()+route
	return &u
}

// shown leaves out the parts of a URL that may hold credentials.
func shown(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String()
}

// scrub removes the URL's credentials from text that may echo the request.
func (c *Client) scrub(text string) string {
	if user := c.url.User.String(); user != "" {
		text = strings.ReplaceAll(text, user+"@", "")
	}
	if query := c.url.RawQuery; query != "" {
		text = strings.ReplaceAll(text, "?"+query, "")
	}
	return text
}

// guardRedirects follows only redirects that repeat the POST. Unless the client
// has its own policy they must stay on the origin, since the headers go along.
func guardRedirects(client http.Client) *http.Client {
	policy := client.CheckRedirect
	client.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		switch first := via[0].URL; {
		case next.Method != http.MethodPost, len(via) >= maxRedirects:
			return http.ErrUseLastResponse
		case policy != nil:
			return policy(next, via)
		case next.URL.Scheme != first.Scheme || next.URL.Host != first.Host:
			return http.ErrUseLastResponse
		}
		return nil
	}
	return &client
}
