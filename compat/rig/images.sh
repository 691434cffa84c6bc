# Images made from the host's files. Nothing is pulled: the nodes have no route to a registry.

# load_image NODES NAME:TAG FILE[:NAME]...: the files go in /bin, and the first is the entrypoint.
load_image() {
  local targets=$1 image=$2 build; shift 2
  [[ -n $targets ]] || exit 1
  [[ $image =~ ^[a-z0-9./_-]+:[A-Za-z0-9._-]+$ && $image != *:latest ]] ||
    die "name the image as in localhost/web:1, not $image: kubelet tries to pull one with no tag or with 'latest'"
  build=$(mktemp -d -p "$RIG_DIR")
  fill_root "$build/root" "$@"
  pack_image "$build" "$image" "$(name_in_image "$1")"
  load_archive "$targets" "$build/image.tar"
  rm -rf "$build"
}

# load_archive NODES FILE
load_archive() {
  local n
  [[ -n $1 ]] || exit 1
  for n in $1; do on_node "$n" ctr --namespace k8s.io images import - <"$2" >/dev/null; done
}

name_in_image() { echo "${1##*[:/]}"; }

# A file that is given under several names is stored once, with hard links.
fill_root() {
  local root=$1 arg file target; shift
  local -A stored
  install -d -m 755 "$root" "$root"/{bin,usr,usr/local}
  ln -s ../../bin "$root/usr/local/bin" # Where manifests look, such as kubeadm's for kube-proxy.
  install -d -m 1777 "$root/tmp"
  for arg; do
    file=${arg%:*} target=$root/bin/$(name_in_image "$arg")
    if [[ -n ${stored[$file]:-} ]]; then
      ln -f "${stored[$file]}" "$target"
    else
      stored[$file]=$target
      [[ $file == */* ]] || file=$(program "$file")
      install -m 755 "$file" "$target"
      libraries "$file" | xargs -I {} install -D {} "$root{}"
    fi
  done
}

# ldd calls a position-independent Go program static, though it needs the loader; so the shell's loader always goes in.
libraries() { { ldd "$1" 2>/dev/null || true; ldd /bin/sh | grep /ld-; } | grep -o '/[^ ]*' | sort -u; }

# pack_image DIR NAME:TAG ENTRYPOINT: turns DIR/root into DIR/image.tar.
pack_image() {
  local dir=$1 digest
  tar -C "$dir/root" -cf "$dir/layer.tar" .
  digest=$(openssl dgst -sha256 -r "$dir/layer.tar")
  cat >"$dir/config.json" <<END
{"os": "linux", "architecture": "$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')",
 "config": {"Env": ["PATH=/bin"], "Entrypoint": ["/bin/$3"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:${digest%% *}"]}}
END
  echo "[{\"Config\": \"config.json\", \"RepoTags\": [\"$2\"], \"Layers\": [\"layer.tar\"]}]" >"$dir/manifest.json"
  tar -C "$dir" -cf "$dir/image.tar" manifest.json config.json layer.tar
}

# load_pause NODES NAME:TAG. As the real one does, it exits if it is asked for its version.
load_pause() {
  printf '#!/bin/sh\n[ "$1" = -v ] || exec sleep 2147483647\n' >"$RIG_DIR/pause"
  load_image "$1" "$2" "$RIG_DIR/pause" busybox:{sh,sleep}
}

load_base_images() {
  local applets
  load_pause "$(nodes)" localhost/pause:1
  mapfile -t applets < <(busybox --list | grep -vx sh)
  load_image "$(nodes)" localhost/busybox:1 busybox:sh "${applets[@]/#/busybox:}"
}
