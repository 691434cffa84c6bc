# One backup of the cluster in cluster.yaml.
apiVersion: etcd.database.coreos.com/v1beta2
kind: EtcdBackup
metadata:
  name: example
spec:
  etcdEndpoints: ["http://example-client:2379"]
  storageType: S3
  s3: {path: backups/example.db, awsSecret: aws}
