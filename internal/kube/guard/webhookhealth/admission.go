package webhookhealth

import (
	"errors"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/util/webhook"
)

// NoteAdmission counts an error of the library's admission plugins if it is a failed call, and returns the webhook's name.
func NoteAdmission(err error) (name string, failed bool) {
	if call, ok := errors.AsType[*webhook.ErrCallingWebhook](err); ok {
		Note(call.WebhookName, Open, call.Reason)
		return call.WebhookName, true
	}
	// For a call that fails closed, the library makes that error into the client's answer, which keeps only its words.
	// They begin with the library's own, where a webhook's refusal has others, so neither a webhook nor a client can forge them.
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return "", false
	}
	opening, _, _ := strings.Cut(apierrors.NewInternalError(&webhook.ErrCallingWebhook{}).Error(), strconv.Quote(""))
	rest, ok := strings.CutPrefix(status.ErrStatus.Message, opening)
	quoted, quoteErr := strconv.QuotedPrefix(rest)
	if !ok || quoteErr != nil {
		return "", false
	}
	name, _ = strconv.Unquote(quoted) // QuotedPrefix has checked it.
	process.note(name, Closed, strings.TrimLeft(rest[len(quoted):], ":; "))
	return name, true
}
