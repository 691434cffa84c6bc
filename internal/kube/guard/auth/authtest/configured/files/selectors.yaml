podNodeSelectorPluginConfig:
  fenced: zone=a,disk=ssd
