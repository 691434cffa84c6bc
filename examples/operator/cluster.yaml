# Three members on volumes, backed up to a volume every five minutes, and recovered when quorum is lost for good.
apiVersion: etcd.database.coreos.com/v1beta2
kind: EtcdCluster
metadata:
  name: example
spec:
  size: 3
  version: 3.7.4
  pod:
    persistentVolumeClaimSpec: {}
  backup:
    backupIntervalInSecond: 300
    maxBackups: 5
    storageType: PersistentVolume
