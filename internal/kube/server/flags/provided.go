package flags

import (
	"cmp"
	"net"
	"strings"

	"github.com/spf13/pflag"
)

// This file has what keelson up asks of a table before it configures a server.

// Address returns where --bind-address and --secure-port say to listen. What they leave open comes from fallback.
func (table *Table) Address(fallback string) string {
	host, port, _ := net.SplitHostPort(fallback) // The listener reports a bad one.
	if !table.given("bind-address") && !table.given("secure-port") {
		return fallback
	}
	if table.given("bind-address") {
		host = table.Value("bind-address")
	}
	if table.given("secure-port") {
		port = table.Value("secure-port")
	}
	return net.JoinHostPort(host, port)
}

// ServerNames returns the names that the flags give the server, for its certificate.
func (table *Table) ServerNames() (names []string) {
	ranges, _ := serviceRanges(cmp.Or(table.Value("service-cluster-ip-range"), table.Lookup("service-cluster-ip-range").DefValue)) // Vet refuses a bad one.
	for _, services := range ranges {
		names = append(names, services.Addr().Next().String())
	}
	if table.given("advertise-address") {
		names = append(names, table.Value("advertise-address"))
	}
	external := table.Value("external-hostname")
	if host, _, err := net.SplitHostPort(external); err == nil {
		external = host
	}
	if external != "" {
		names = append(names, external)
	}
	return names
}

// Lookup returns one of the table's flags, or nil.
func (table *Table) Lookup(name string) *pflag.Flag {
	for _, t := range table.topics {
		if flag := t.Lookup(name); flag != nil {
			return flag
		}
	}
	return nil
}

func (table *Table) given(name string) bool { return table.Lookup(name).Changed }

// Usages returns the help for the flags, under their topics.
func (table *Table) Usages() string {
	var help strings.Builder
	for _, t := range table.topics {
		help.WriteString("\n" + t.Name() + ":\n" + t.FlagUsages())
	}
	return help.String()
}
