# Replaces the data of the cluster named example with what backup.yaml saved.
apiVersion: etcd.database.coreos.com/v1beta2
kind: EtcdRestore
metadata:
  name: example
spec:
  etcdCluster: {name: example}
  backupStorageType: S3
  s3: {path: backups/example.db, awsSecret: aws}
