package daemon

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// sections are the keys under which a configuration file groups settings. Each gives the
// prefix that makes a flag's name of a key, and the keys whose flags don't follow that rule.
var sections = map[string]struct {
	prefix string
	odd    map[string]string
}{
	"client-transport-security": {"", map[string]string{"allowed-hostname": "client-cert-allowed-hostname", "crl-file": "client-crl-file"}},
	"peer-transport-security":   {"peer-", map[string]string{"allowed-hostname": "peer-cert-allowed-hostname", "allowed-cn": "peer-cert-allowed-cn"}},
	"socket-options":            {"socket-", nil},
	"discovery-config":          {"discovery-", map[string]string{"discovery-token": "discovery-token"}},
}

func (c *config) readFile(byName map[string]setting, path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var root yaml.Node
	if err := yaml.Unmarshal(data, &root); err != nil || root.IsZero() {
		return err
	}
	keys, err := keysOf(*root.Content[0])
	if err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		node := keys[key]
		if _, grouped := sections[key]; grouped {
			err = c.readSection(byName, key, node)
		} else if _, known := byName[key]; known {
			err = c.readKey(byName[key], key, node)
		} else {
			c.notices = append(c.notices, notice{key, "unrecognized key in the configuration file"})
		}
		if err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	return nil
}

func (c *config) readSection(byName map[string]setting, section string, node yaml.Node) error {
	keys, err := keysOf(node)
	if err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		name := cmp.Or(sections[section].odd[key], sections[section].prefix+key)
		s, known := byName[name]
		if unset := keys[key]; !known && unset.Value == "" && len(unset.Content) == 0 {
			continue
		} else if !known { // What a section holds may be meant to guard access.
			return fmt.Errorf("there is no setting %s", key)
		}
		if err := c.readKey(s, name, keys[key]); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	return nil
}

// keysOf lets the last of a repeated key count, as etcd does.
func keysOf(node yaml.Node) (keys map[string]yaml.Node, err error) {
	if node.Kind == yaml.MappingNode {
		last := map[string][]*yaml.Node{}
		for pair := range slices.Chunk(node.Content, 2) {
			last[pair[0].Value] = pair
		}
		node.Content = slices.Concat(slices.Collect(maps.Values(last))...)
	}
	err = node.Decode(&keys)
	return keys, err
}

// readKey turns a value into the text of its flag. An empty one leaves the default.
func (c *config) readKey(s setting, name string, node yaml.Node) error {
	var text string
	var items []string
	if node.Decode(&items) == nil {
		text = strings.Join(items, ",")
	} else if err := node.Decode(&text); err != nil {
		return err
	}
	var number float64
	if node.ShortTag() == "!!float" && strings.ContainsAny(text, "eE") && s.value.kind != kindText && node.Decode(&number) == nil { // So Helm writes a large integer.
		text = strconv.FormatFloat(number, 'f', -1, 64)
	}
	var on bool
	if s.value.kind == kindSwitch && text != "" && node.Decode(&on) == nil { // YAML also has yes and no.
		text = strconv.FormatBool(on)
	}
	if _, err := strconv.ParseInt(text, 10, 64); err == nil && s.value.kind == kindDuration {
		text += "ns"
	}
	if text != "" {
		c.given[name] = text
	}
	return nil
}
