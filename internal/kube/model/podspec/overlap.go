package podspec

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// maxFilesCompared bounds the search for overlaps, which compares every pair of a volume's files.
const maxFilesCompared = 1000

// A file is a path in a volume, and in a projected volume the source that it comes from.
type file struct{ path, source string }

func (f file) String() string {
	if f.source == "" {
		return fmt.Sprintf("%q", f.path)
	}
	return fmt.Sprintf("%q (%s)", f.path, f.source)
}

// overlaps reports whether two files are one, or one would have to be the other's directory.
func (f file) overlaps(other file) bool {
	short, long := f.path, other.path
	if len(short) > len(long) {
		short, long = long, short
	}
	rest, below := strings.CutPrefix(long, short)
	return below && (rest == "" || rest[0] == '/')
}

func keyPaths(items []corev1.KeyToPath, source string) (files []file) {
	for _, item := range items {
		files = append(files, file{item.Path, source})
	}
	return files
}

func downwardPaths(items []corev1.DownwardAPIVolumeFile, source string) (files []file) {
	for _, item := range items {
		files = append(files, file{item.Path, source})
	}
	return files
}

func (w *warnings) overlappingFiles(v *corev1.Volume) {
	switch {
	case v.ConfigMap != nil && len(v.ConfigMap.Items) > 1:
		w.overlaps(v.Name, fmt.Sprintf("ConfigMap %q", v.ConfigMap.Name), keyPaths(v.ConfigMap.Items, ""))
	case v.Secret != nil && len(v.Secret.Items) > 1:
		w.overlaps(v.Name, fmt.Sprintf("Secret %q", v.Secret.SecretName), keyPaths(v.Secret.Items, ""))
	case v.DownwardAPI != nil:
		w.overlaps(v.Name, "DownwardAPI", downwardPaths(v.DownwardAPI.Items, ""))
	case v.Projected != nil:
		var files []file
		for _, p := range v.Projected.Sources {
			switch {
			case p.ConfigMap != nil:
				files = append(files, keyPaths(p.ConfigMap.Items, `ConfigMap "`+p.ConfigMap.Name+`"`)...)
			case p.Secret != nil:
				files = append(files, keyPaths(p.Secret.Items, `Secret "`+p.Secret.Name+`"`)...)
			case p.DownwardAPI != nil:
				files = append(files, downwardPaths(p.DownwardAPI.Items, "DownwardAPI")...)
			case p.ServiceAccountToken != nil:
				files = append(files, file{p.ServiceAccountToken.Path, "ServiceAccountToken"})
			case p.ClusterTrustBundle != nil:
				name := ptr.Deref(cmp.Or(p.ClusterTrustBundle.Name, p.ClusterTrustBundle.SignerName), "")
				files = append(files, file{p.ClusterTrustBundle.Path, `ClusterTrustBundle "` + name + `"`})
			case p.PodCertificate != nil:
				files = append(files, certificateFiles(p.PodCertificate)...)
			case p == corev1.VolumeProjection{}:
				*w = append(*w, fmt.Sprintf("volume %q (Projected) has no sources provided", v.Name))
			}
		}
		w.overlaps(v.Name, "Projected", files)
	}
}

func (w *warnings) overlaps(volume, source string, files []file) {
	start := len(*w)
	for i := range min(len(files), maxFilesCompared) {
		files[i].path = strings.TrimRight(files[i].path, "/")
		for _, earlier := range files[:i] {
			if files[i].overlaps(earlier) && len(*w)-start < maxClashes {
				*w = append(*w, fmt.Sprintf("volume %q (%s): overlapping paths: %s with %s", volume, source, files[i], earlier))
			}
		}
	}
}
