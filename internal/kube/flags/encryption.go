package flags

func encryption(t *topic) configure {
	t.refuse("not built", text, "encryption-provider-config")
	t.refuseUnless("false", "not built", boolean, "encryption-provider-config-automatic-reload")
	return nil
}
