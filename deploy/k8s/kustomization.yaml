# Needs the Secret `rootcase` and the claim `rootcase-project`. See docs/operating.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: rootcase
resources:
  - server.yaml
  - worker-warehouse.yaml
  - worker-outbound.yaml
images:
  - {name: rootcase, newName: registry.example.com/rootcase, newTag: 0.1.0}
configMapGenerator:
  - name: rootcase
    literals:
      - TEMPORAL_ADDRESS=temporal-frontend.temporal:7233
      - TEMPORAL_NAMESPACE=default
      - ROOTCASE_HOME=/var/lib/rootcase
      - ROOTCASE_LOG_FORMAT=json
      - ROOTCASE_SHUTDOWN_SECONDS=120
      - HOME=/tmp
