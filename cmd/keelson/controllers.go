package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/keelson/keelson/internal/configfile"
	"github.com/keelson/keelson/internal/kube/housekeeping"
	"github.com/keelson/keelson/internal/simulate"
)

const (
	controllersFlag = "controllers"
	// The variables are for those whose test suites build the command line.
	controllersVariable = "KEELSON_CONTROLLERS"
	simulateVariable    = "KEELSON_SIMULATE"
)

func addControllersFlag(cmd *cobra.Command, controllers *housekeeping.Selection) {
	cmd.Flags().Var(controllers, controllersFlag, "housekeeping controllers: all, none, or a list in which -name leaves one out, from\n"+
		strings.Join(housekeeping.Names(), ", "))
}

// readVariables fills in what no flag has set. A simulation brings all of housekeeping, without which Pods would outlive their owners.
func readVariables(cmd *cobra.Command, controllers *housekeeping.Selection, simulation *simulate.Config) error {
	if scope := os.Getenv(simulateVariable); scope != "" && !cmd.Flags().Changed(simulate.Flag) {
		if err := simulation.Scope.Set(scope); err != nil {
			return fmt.Errorf("%s: %w", simulateVariable, err)
		}
	}
	if cmd.Flags().Changed(controllersFlag) {
		return nil
	}
	list := os.Getenv(controllersVariable)
	if list == "" && simulation.Scope != simulate.Off {
		list = "all"
	}
	if err := controllers.Set(list); err != nil {
		return fmt.Errorf("%s: %w", controllersVariable, err)
	}
	return nil
}

// rootCA returns what Pods can verify the server by: the clients' authority if it signed
// the server's certificate too, as in most clusters, or else the top of the server's own chain.
func rootCA(cmd *cobra.Command, certificate func(*tls.ClientHelloInfo) (*tls.Certificate, error)) []byte {
	served, err := certificate(&tls.ClientHelloInfo{ServerName: "kubernetes.default.svc"})
	if err != nil {
		return nil // Every handshake will report it.
	}
	top := served.Certificate[len(served.Certificate)-1]
	bundle, _ := configfile.Read(cmd.Flag("client-ca-file").Value.String()) // The flag is optional.
	roots := x509.NewCertPool()
	if cert, err := x509.ParseCertificate(top); err == nil && roots.AppendCertsFromPEM(bundle) {
		if chains, err := cert.Verify(x509.VerifyOptions{Roots: roots}); err == nil {
			top = chains[0][len(chains[0])-1].Raw
		}
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: top})
}
