package auth

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	tokencache "k8s.io/apiserver/pkg/authentication/token/cache"
	"k8s.io/apiserver/pkg/authentication/user"
	tokenwebhook "k8s.io/apiserver/plugin/pkg/authenticator/token/webhook"

	"github.com/keelson/keelson/internal/configfile"
)

// staticTokens are kept by their digests, so that the time of a look-up tells nothing of them.
type staticTokens map[[sha256.Size]byte]*user.DefaultInfo

func parseTokenFile(content []byte) (staticTokens, error) {
	if !utf8.Valid(content) {
		return nil, errors.New("the file is not UTF-8: save it in that encoding")
	}
	tokens := staticTokens{}
	reader := csv.NewReader(bytes.NewReader(content))
	reader.FieldsPerRecord = -1
	for {
		record, err := reader.Read()
		switch {
		case err == io.EOF:
			return tokens, nil
		case err != nil:
			return nil, err
		// Skipping '#' keeps a token that was commented out dead.
		case strings.TrimSpace(record[0]) == "" || strings.HasPrefix(record[0], "#"):
			continue
		case len(record) < 3:
			line, _ := reader.FieldPos(0)
			return nil, fmt.Errorf("line %d must have at least 3 columns, separated by commas: token, user name, user uid", line)
		}
		who := &user.DefaultInfo{Name: record[1], UID: record[2]}
		if len(record) > 3 {
			who.Groups = strings.Split(record[3], ",")
		}
		tokens[sha256.Sum256([]byte(record[0]))] = who
	}
}

func (s staticTokens) AuthenticateToken(_ context.Context, token string) (*authenticator.Response, bool, error) {
	if who, ok := s[sha256.Sum256([]byte(token))]; ok {
		return &authenticator.Response{User: who}, true, nil
	}
	return nil, false, nil
}

// A TokenWebhook is asked about the tokens that no other authenticator knows.
type TokenWebhook struct {
	Kubeconfig string
	// Version is that of the TokenReview that is sent. Default: v1beta1.
	Version string
	// TTL is how long an answer is remembered.
	TTL time.Duration
}

func newTokenWebhook(cfg TokenWebhook, audiences []string, dial utilnet.DialFunc) (authenticator.Token, error) {
	client, err := configfile.Webhook(cfg.Kubeconfig, dial)
	if err != nil {
		return nil, err
	}
	remote, err := tokenwebhook.New(client, cmp.Or(cfg.Version, "v1beta1"), audiences, *tokenwebhook.DefaultRetryBackoff())
	if err != nil {
		return nil, err
	}
	return tokencache.New(remote, false, cfg.TTL, cfg.TTL), nil
}

// CheckTokenFile says why a file of static tokens would stop a start.
func CheckTokenFile(path string) error {
	_, err := configfile.Load(path, parseTokenFile)
	return err
}
