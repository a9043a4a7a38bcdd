# A run on Kubernetes with KubeRay. The volume holds field.toml, its maps and the store, and only the
# head mounts it. Every retry makes a new cluster, on which `pcatde run` resumes the store.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: pcatde-data
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 20Gi
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: pcatde
spec:
  entrypoint: run-as-job.sh /data/field.toml --store /data/field.zarr --address auto
  backoffLimit: 10
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions:
      mode: token  # KubeRay makes the token, and gives it to every pod
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"  # the head's cores are for the coordinator
        node-ip-address: $POD_IP  # so that Ray needs no route look-up to a public address
      template:
        spec:
          securityContext:
            fsGroup: 1000
          containers:
            - name: head
              image: pcatde-dist  # deploy/Dockerfile, under the name that your registry gives it
              env:
                - name: POD_IP
                  valueFrom:
                    fieldRef:
                      fieldPath: status.podIP
              resources:
                requests: {cpu: "1", memory: 4Gi}
                limits: {cpu: "2", memory: 4Gi}
              volumeMounts:
                - name: data
                  mountPath: /data
          volumes:
            - name: data
              persistentVolumeClaim:
                claimName: pcatde-data
    workerGroupSpecs:
      - groupName: chains
        replicas: 2
        minReplicas: 2
        maxReplicas: 2
        rayStartParams:
          node-ip-address: $POD_IP
        template:
          spec:
            containers:
              - name: worker
                image: pcatde-dist
                env:
                  - name: POD_IP
                    valueFrom:
                      fieldRef:
                        fieldPath: status.podIP
                resources:
                  requests: {cpu: "2", memory: 4Gi}
                  limits: {cpu: "2", memory: 4Gi}
