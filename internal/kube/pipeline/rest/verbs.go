package rest

import (
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"

	"github.com/keelson/keelson/internal/kube/guard/flowcontrol"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
)

func (x *exchange) get() error {
	query := x.req.URL.Query()
	if export := query.Get("export"); query.Has("export") && export != "0" && !strings.EqualFold(export, "false") {
		return apierrors.NewBadRequest("the export parameter, deprecated since v1.14, is no longer supported")
	}
	item, err := x.endpoint.Get(x.call, query.Get("resourceVersion"))
	if err != nil {
		return err
	}
	return x.respond(http.StatusOK, item)
}

func (x *exchange) list() error {
	_, query, err := x.listOptions()
	if err != nil {
		return err
	}
	page, err := x.endpoint.List(x.call, query)
	if err != nil {
		return err
	}
	seat := flowcontrol.SeatOf(x.call)
	for _, item := range page.Items {
		seat.Charge(item.Size())
	}
	return x.respondList(page)
}

func (x *exchange) create() error {
	options := &metav1.CreateOptions{}
	if err := x.decodeQuery(options); err != nil {
		return err
	}
	if err := invalidOptions("CreateOptions", metavalidation.ValidateCreateOptions(options)); err != nil {
		return err
	}
	x.setWriteOptions(options, options.DryRun, options.FieldManager)
	obj, err := x.readObject(options.FieldValidation)
	if err != nil {
		return err
	}
	item, err := x.endpoint.Create(x.call, obj)
	if err != nil {
		return err
	}
	code := http.StatusCreated
	if status, ok := item.Object.(*metav1.Status); ok {
		if status.Code == 0 {
			status.Code = http.StatusCreated
		}
		code = int(status.Code)
	}
	return x.respond(code, item)
}

func (x *exchange) replace() error {
	options := &metav1.UpdateOptions{}
	if err := x.decodeQuery(options); err != nil {
		return err
	}
	if err := invalidOptions("UpdateOptions", metavalidation.ValidateUpdateOptions(options)); err != nil {
		return err
	}
	x.setWriteOptions(options, options.DryRun, options.FieldManager)
	obj, err := x.readObject(options.FieldValidation)
	if err != nil {
		return err
	}
	return x.respondWritten(x.endpoint.Replace(x.call, obj))
}

func (x *exchange) respondWritten(item codec.Item, created bool, err error) error {
	switch {
	case err != nil:
		return err
	case created:
		return x.respond(http.StatusCreated, item)
	}
	return x.respond(http.StatusOK, item)
}

func (x *exchange) delete() error {
	options, err := x.deleteOptions()
	if err != nil {
		return err
	}
	item, gone, err := x.endpoint.Delete(x.call, options)
	if err != nil {
		return err
	}
	if orphan := options.OrphanDependents; !gone && orphan != nil && !*orphan { //nolint:staticcheck // Clients still send it.
		return x.respond(http.StatusAccepted, item)
	}
	return x.respond(http.StatusOK, item)
}

func (x *exchange) deleteCollection() error {
	_, query, err := x.listOptions()
	if err != nil {
		return err
	}
	options, err := x.deleteOptions()
	if err != nil {
		return err
	}
	page, err := x.endpoint.DeleteCollection(x.call, query, options)
	if err != nil {
		return err
	}
	return x.respondList(page)
}
