package flags

func apis(t *topic) configure {
	t.refuse("Keelson serves 1.34 with its default gates and APIs", text, "feature-gates", "runtime-config", "emulated-version")
	t.refuseUnless("false", "Keelson emulates no older version", boolean, "emulation-forward-compatible", "runtime-config-emulation-forward-compatible")
	return nil
}
