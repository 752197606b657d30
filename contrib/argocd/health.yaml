# Teaches Argo CD the health of Trefoil's kinds:
#   kubectl -n argocd patch configmap argocd-cm --patch-file contrib/argocd/health.yaml
# If Trefoil runs with another API group, put that group in each key.
data:
  resource.customizations.health.experimental.kubeblocks.io_NodeCountScaler: &health |
    local status = obj.status or {}
    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local function holds(name)
      return conditions[name] ~= nil and conditions[name].status == "True"
    end

    local summary = conditions.ScaleReady or conditions.Ready or conditions.Available or conditions.JoinTokenSecretCreated
    if summary == nil or (summary.observedGeneration or obj.metadata.generation) ~= obj.metadata.generation then
      return { status = "Progressing", message = "Waiting for Trefoil to see this generation" }
    elseif holds("Paused") then
      return { status = "Suspended", message = conditions.Paused.message }
    elseif holds("Stalled") then
      return { status = "Degraded", message = conditions.Stalled.message }
    elseif holds("Reconciling") then
      return { status = "Progressing", message = conditions.Reconciling.message }
    end
    -- A credential that has run its course is as its request wished, and must not keep a sync waiting.
    local is_over = summary.reason == "Expired" or summary.reason == "TokenExpired"
    -- What else is settled but not available is a Cluster that was scaled to zero.
    return { status = (summary.status == "True" or is_over) and "Healthy" or "Suspended", message = summary.message }
  resource.customizations.health.apps.kruise.io_UnitedDeployment: *health
  resource.customizations.health.k0smotron.io_Cluster: *health
  resource.customizations.health.k0smotron.io_JoinTokenRequest: *health
  resource.customizations.health.trefoil.dev_KubeconfigRequest: *health
  resource.customizations.health.trefoil.dev_ClusterRestore: *health
  resource.customizations.health.trefoil.dev_KeyRotation: *health
  resource.customizations.health.controlplane.cluster.x-k8s.io_K0smotronControlPlane: *health
