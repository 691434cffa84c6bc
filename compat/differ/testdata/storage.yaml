apiVersion: v1
kind: PersistentVolume
metadata: {name: csi}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  persistentVolumeReclaimPolicy: Delete
  storageClassName: a
  volumeAttributesClassName: b
  volumeMode: Block
  mountOptions: [a]
  claimRef: {name: a, namespace: b}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: In, values: [a]}]}]}}
  csi: {driver: a.io, volumeHandle: h, readOnly: true, fsType: a, volumeAttributes: {a: b}, nodePublishSecretRef: {name: a, namespace: b}, nodeStageSecretRef: {name: a, namespace: b},
    nodeExpandSecretRef: {name: a, namespace: b}, controllerPublishSecretRef: {name: a, namespace: b}, controllerExpandSecretRef: {name: a, namespace: b}}
status: {phase: Bound, reason: a, message: a, lastPhaseTransitionTime: "2020-01-01T00:00:00Z"}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: local}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  local: {path: /a, fsType: a}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: In, values: [a]}]}]}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: host}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  hostPath: {path: /a, type: File}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: nfs}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  nfs: {server: a, path: /a}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: iscsi}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  iscsi: {targetPortal: a, iqn: "iqn.2001-04.a:b", lun: 1, initiatorName: "iqn.2001-04.a:b", iscsiInterface: a, fsType: a, readOnly: true, portals: [a], chapAuthDiscovery: true, chapAuthSession: true, secretRef: {name: a, namespace: b}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: fc}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  fc: {wwids: [a]}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: rbd}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  rbd: {monitors: [a], image: a, fsType: a, pool: a, user: a, keyring: a, secretRef: {name: a, namespace: b}, readOnly: true}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: cephfs}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  cephfs: {monitors: [a], path: a, user: a, secretFile: a, secretRef: {name: a, namespace: b}, readOnly: true}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: glusterfs}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  glusterfs: {endpoints: a, endpointsNamespace: a, path: a, readOnly: true}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: azure-disk}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  azureDisk: {diskName: a, diskURI: /subscriptions/a, kind: Managed}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: azure-file}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  azureFile: {secretName: a, secretNamespace: a, shareName: a, readOnly: true}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: gce}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  gcePersistentDisk: {pdName: a, partition: 1}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: aws}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  awsElasticBlockStore: {volumeID: a, partition: 1}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: cinder}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  cinder: {volumeID: a, fsType: a, readOnly: true, secretRef: {name: a, namespace: b}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: vsphere}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  vsphereVolume: {volumePath: a}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: photon}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  photonPersistentDisk: {pdID: a}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: quobyte}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  quobyte: {registry: "a:1", volume: a}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: storageos}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  storageos: {volumeName: a, volumeNamespace: a, fsType: a, readOnly: true, secretRef: {name: a, namespace: b}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: flex}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  flexVolume: {driver: a, fsType: a, secretRef: {name: a, namespace: b}, readOnly: true, options: {a: b}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: flocker}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  flocker: {datasetUUID: a}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: portworx}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  portworxVolume: {volumeID: a}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: scaleio}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  scaleIO: {gateway: a, system: a, secretRef: {name: a, namespace: b}, sslEnabled: true, protectionDomain: a, storagePool: a, storageMode: a, volumeName: a, fsType: a, readOnly: true}
---
apiVersion: v1
kind: PersistentVolumeClaim
from: {"1.37": {/status/healthStatus: {}}}
metadata: {name: bound}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 2Gi}, limits: {storage: 3Gi}}
  selector: {matchLabels: {a: b}}
  storageClassName: a
  volumeName: v
  volumeMode: Block
  volumeAttributesClassName: x
  dataSource: {kind: PersistentVolumeClaim, name: o}
status:
  phase: Bound
  accessModes: [ReadWriteOnce]
  capacity: {storage: 2Gi}
  allocatedResources: {storage: 1Gi}
  allocatedResourceStatuses: {storage: NodeResizePending}
  currentVolumeAttributesClassName: x
  modifyVolumeStatus: {targetVolumeAttributesClassName: a, status: Pending}
  conditions: [{type: A, status: "True", reason: R, message: m, lastTransitionTime: "2020-01-01T00:00:00Z", lastProbeTime: "2020-01-01T00:00:00Z"}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: pending}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}, dataSourceRef: {apiGroup: a.io, kind: K, name: a, namespace: ""}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: rich}
provisioner: a.io/b
parameters: {a: b}
reclaimPolicy: Retain
mountOptions: [a]
allowVolumeExpansion: true
volumeBindingMode: Immediate
allowedTopologies: [{matchLabelExpressions: [{key: a, values: [a]}]}]
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: minimal}
provisioner: a
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttributesClass
metadata: {name: rich}
driverName: a.io
parameters: {a: b}
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttachment
metadata: {name: rich}
spec: {attacher: a.io, nodeName: a, source: {persistentVolumeName: v}}
status: {attached: true, attachmentMetadata: {a: b}, attachError: {message: m, errorCode: 3, time: "2020-01-01T00:00:00Z"}, detachError: {message: m}}
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttachment
metadata: {name: inline}
spec: {attacher: a.io, nodeName: a, source: {inlineVolumeSpec: {accessModes: [ReadWriteOnce], csi: {driver: a.io, volumeHandle: h}}}}
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: rich}
from: {"1.35": {/spec/serviceAccountTokenInSecrets: true}, "1.36": {/spec/preventPodSchedulingIfMissing: true}}
spec: {attachRequired: false, podInfoOnMount: true, storageCapacity: true, requiresRepublish: true, seLinuxMount: true, fsGroupPolicy: File, volumeLifecycleModes: [Ephemeral],
  tokenRequests: [{audience: a, expirationSeconds: 700}], nodeAllocatableUpdatePeriodSeconds: 20}
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: minimal}
spec: {}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: rich}
from: {"1.37": {/status: {storageHealth: []}}}
spec: {drivers: [{name: a.io, nodeID: a, topologyKeys: [a], allocatable: {count: 1}}]}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: minimal}
---
apiVersion: storage.k8s.io/v1
kind: CSIStorageCapacity
metadata: {name: rich}
storageClassName: a
capacity: "1"
maximumVolumeSize: "1"
nodeTopology: {matchLabels: {a: b}}
---
apiVersion: storage.k8s.io/v1
kind: CSIStorageCapacity
metadata: {name: minimal}
storageClassName: a
