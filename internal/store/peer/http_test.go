package peer

import (
	"net/http/httptest"
	"testing"

	"github.com/keelson/keelson/internal/must"
)

func TestMemberOnTLSNeverFallsBackOnPlainText(t *testing.T) {
	plain := httptest.NewServer(nil)
	defer plain.Close()
	urls := []string{"https://" + must.FreeAddresses(t, 1)[0], plain.URL}
	for _, onlyTLS := range []bool{false, true} {
		conn, err := (&HTTP{opts: Options{OnlyTLS: onlyTLS}}).dial(t.Context(), urls)
		if (err != nil) != onlyTLS {
			t.Errorf("with OnlyTLS %v, got %v", onlyTLS, err)
		}
		if err == nil {
			must.Do(conn.Close())
		}
	}
}
