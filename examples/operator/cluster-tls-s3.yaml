# Certificates are issued and renewed for you: clients use the Secret example-client-tls. Backups go to S3:
#   kubectl create secret generic aws --from-file ~/.aws/credentials --from-file ~/.aws/config
apiVersion: etcd.database.coreos.com/v1beta2
kind: EtcdCluster
metadata:
  name: example
spec:
  size: 3
  version: 3.7.4
  pod:
    persistentVolumeClaimSpec:
      resources: {requests: {storage: 10Gi}}
    resources:
      requests: {cpu: 50m, memory: 128Mi}
  TLS:
    managed: {}
  backup:
    backupIntervalInSecond: 300
    maxBackups: 5
    storageType: S3
    s3: {path: backups/etcd, awsSecret: aws}
  recovery: {policy: Automatic, afterSecond: 60}
