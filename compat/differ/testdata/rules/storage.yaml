PersistentVolume/host:
  create:
  - {/spec/hostPath/path: /, /spec/persistentVolumeReclaimPolicy: Recycle}
  - {/spec/accessModes: [ReadWriteOncePod, ReadWriteOnce]}
  - {/spec/capacity/storage: 100m}
  - {/spec/nfs: {server: a, path: /a}, /spec/cephfs: {monitors: [a]}, /spec/local: {path: a}, /spec/scaleIO: {}, /spec/storageos: {}, /spec/flexVolume: {}}
  - {/metadata/annotations: {volume.beta.kubernetes.io/storage-class: a, volume.beta.kubernetes.io/mount-options: a}}
PersistentVolume/csi:
  create: &mount [{/metadata/annotations: {volume.beta.kubernetes.io/mount-options: a}}]
  update: *mount
PersistentVolume/local: {create: *mount}
PersistentVolume/nfs: {create: *mount}
PersistentVolume/fc: {create: *mount}
PersistentVolume/rbd: {create: *mount}
PersistentVolume/cephfs: {create: *mount}
PersistentVolume/glusterfs: {create: *mount}
PersistentVolume/azure-disk: {create: *mount}
PersistentVolume/azure-file: {create: *mount}
PersistentVolume/gce: {create: *mount}
PersistentVolume/aws: {create: *mount}
PersistentVolume/cinder: {create: *mount}
PersistentVolume/vsphere: {create: *mount}
PersistentVolume/photon: {create: *mount}
PersistentVolume/quobyte: {create: *mount}
PersistentVolume/storageos: {create: *mount}
PersistentVolume/flocker: {create: *mount}
PersistentVolume/portworx: {create: *mount}
PersistentVolume/scaleio: {create: *mount}
PersistentVolume/flex:
  create: [{/spec/nfs: {server: a, path: /a}}, {/spec/flexVolume/options: {kubernetes.io/a: b, a.k8s.io: b}}]
PersistentVolume/iscsi:
  create: [{/spec/iscsi/iqn: eui.0123456789abcdef, /spec/iscsi/initiatorName: naa.1}]
PersistentVolumeClaim/bound:
  update:
  - {/spec/resources/requests/storage: 3Gi}
  - {/spec/resources/requests/storage: 1Gi}
  - {/metadata/annotations: {volume.beta.kubernetes.io/storage-class: a}}
  status: [{/status/allocatedResources: {a.io/b: 1500m, kubernetes.io/a: 1, cpu: 1}}]
PersistentVolumeClaim/pending:
  create:
  - {/spec/dataSourceRef/namespace: a}
  - {/spec/dataSourceRef: null, /spec/dataSource: {apiGroup: a.io, kind: K, name: a}}
  - {/spec/dataSourceRef: null, /spec/dataSource: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot, name: a}}
  - {/metadata/annotations: {volume.beta.kubernetes.io/storage-class: a}, /spec/resources/requests/storage: 100m}
  update: [{/spec/resources/requests/storage: 3Gi}, {/spec/dataSourceRef: null}, {/spec/dataSource: null, /spec/dataSourceRef: null}]
StorageClass/rich:
  create:
  - {/parameters: {repeat: 513, key: "a#", of: a}}
  - {/parameters/a: "a*262144"}
  - {/allowedTopologies/0/matchLabelExpressions/0/key: failure-domain.beta.kubernetes.io/zone}
VolumeAttachment/rich:
  status: [{/status/attachmentMetadata/a: "a*262144"}, {/status/attachError/message: "a*1025"}, {/status/attachError/message: "a*262145"}]
CSIDriver/rich:
  create: [{/spec/tokenRequests: [{audience: ""}, {audience: ""}]}]
CSINode/rich:
  create: [{/spec/drivers/0/nodeID: "a*200"}, {/spec/drivers/0/nodeID: "a*257"}, {/spec/drivers/0/topologyKeys: [A, a]}]
