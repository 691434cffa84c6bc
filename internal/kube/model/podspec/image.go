package podspec

import (
	"regexp"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
)

// imageName matches an image reference up to its tag: an optional registry, then a repository.
var imageName = sync.OnceValue(func() *regexp.Regexp {
	const (
		hostLabel = `[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?`
		registry  = `(?:` + hostLabel + `(?:\.` + hostLabel + `)*|\[[a-fA-F0-9:]+\])(?::[0-9]+)?`
		element   = `[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*`
	)
	return regexp.MustCompile(`^(?:` + registry + `/)?` + element + `(?:/` + element + `)*$`)
})

// pullPolicy is Always for a well-formed reference whose tag is, or is taken to be, "latest".
func pullPolicy(image string) corev1.PullPolicy {
	const maxRepository = 255
	rest, digest, pinned := strings.Cut(image, "@")
	name, tagged := strings.CutSuffix(rest, ":latest")
	otherTag := strings.LastIndexByte(name, ':') > strings.LastIndexByte(name, '/')
	switch {
	case otherTag, pinned && (!tagged || !isDigest(digest)), isHex(image, 64):
	case len(repository(name)) <= maxRepository && imageName().MatchString(name):
		return corev1.PullAlways
	}
	return corev1.PullIfNotPresent
}

// repository is an image's name without its registry, as Docker Hub completes it.
func repository(name string) string {
	host, rest, nested := strings.Cut(name, "/")
	switch {
	case !nested:
		return "library/" + name
	case strings.ContainsAny(host, ".:") || host == "localhost" || host != strings.ToLower(host):
		return rest
	}
	return name
}

func isDigest(digest string) bool {
	algorithm, sum, _ := strings.Cut(digest, ":")
	return algorithm == "sha256" && isHex(sum, 64) || algorithm == "sha384" && isHex(sum, 96) || algorithm == "sha512" && isHex(sum, 128)
}

func isHex(s string, digits int) bool {
	return len(s) == digits && strings.Trim(s, "0123456789abcdef") == ""
}
