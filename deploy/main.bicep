// The bot on Azure: Container Apps, Azure Managed Redis, and an Azure Bot that signs in by managed identity.

@description('Names every resource. Redis, PostgreSQL and the bot need it to be unique in Azure.')
@minLength(4)
@maxLength(28)
param name string

@description('A container registry in this resource group.')
param registryName string

@description('The image in that registry, such as approval-bot:1.')
param image string

@description('Keys the audit chain. Keep a copy: nothing can be verified without it.')
@secure()
@minLength(16)
param auditKey string

@description('Further settings, by name, such as OPENAI_API_KEY. Each becomes a secret of the app.')
@secure()
param settings object = {}

@description('An Azure OpenAI resource in this resource group. The bot then uses it by its own identity, with no key.')
param openAiName string = ''

@description('With a password, the audit is archived in a PostgreSQL server of its own.')
@secure()
param archivePassword string = ''

@description('For a flow with attachments: a storage account, which the bot uses by its own identity.')
param withFiles bool = false

@description('Makes each deployment a new revision. Without one, a changed setting would reach no replica.')
param revision string = utcNow('yyMMddHHmmss')

param location string = resourceGroup().location
param archiveSku object = { name: 'Standard_B1ms', tier: 'Burstable' }
param redisSku string = 'Balanced_B1'

@minValue(1)
param replicas int = 2

var acrPull = subscriptionResourceId('Microsoft.Authorization/roleDefinitions', '7f951dda-4ed3-4680-a7ca-43fe172d538d')
var openAiUser = subscriptionResourceId('Microsoft.Authorization/roleDefinitions', '5e0bd9bd-7b93-4f28-af87-19fc36ad61bd')
var blobContributor = subscriptionResourceId('Microsoft.Authorization/roleDefinitions', 'ba92f5b4-2d11-453d-a403-e96b0029c9fe')
var storageName = 'files${uniqueString(resourceGroup().id, name)}'
var hasArchive = !empty(archivePassword)
var archiveUrl = 'postgresql://bot:${uriComponent(archivePassword)}@${name}.postgres.database.azure.com/audit?sslmode=require'
var secretSettings = map(items(union(settings, hasArchive ? { APPROVAL_BOT_ARCHIVE_URL: archiveUrl } : {})), each => {
  variable: each.key
  secret: 'setting-${toLower(replace(each.key, '_', '-'))}'
  value: each.value
})

resource identity 'Microsoft.ManagedIdentity/userAssignedIdentities@2023-01-31' = {
  name: name
  location: location
}

resource registry 'Microsoft.ContainerRegistry/registries@2023-07-01' existing = {
  name: registryName
}

resource pull 'Microsoft.Authorization/roleAssignments@2022-04-01' = {
  name: guid(registry.id, identity.id, acrPull)
  scope: registry
  properties: {
    roleDefinitionId: acrPull
    principalId: identity.properties.principalId
    principalType: 'ServicePrincipal'
  }
}

resource openAi 'Microsoft.CognitiveServices/accounts@2023-05-01' existing = if (!empty(openAiName)) {
  name: openAiName
}

resource useModel 'Microsoft.Authorization/roleAssignments@2022-04-01' = if (!empty(openAiName)) {
  name: guid(openAiName, identity.id, openAiUser)
  scope: openAi
  properties: {
    roleDefinitionId: openAiUser
    principalId: identity.properties.principalId
    principalType: 'ServicePrincipal'
  }
}

resource redis 'Microsoft.Cache/redisEnterprise@2025-07-01' = {
  name: name
  location: location
  sku: { name: redisSku }
  properties: {
    minimumTlsVersion: '1.2'
    publicNetworkAccess: 'Enabled' // Behind TLS and a key. With a private endpoint, make it Disabled.
    highAvailability: 'Enabled' // Persistence needs it.
  }
}

resource database 'Microsoft.Cache/redisEnterprise/databases@2025-07-01' = {
  parent: redis
  name: 'default'
  properties: {
    port: 10000
    clientProtocol: 'Encrypted'
    accessKeysAuthentication: 'Enabled'
    clusteringPolicy: 'EnterpriseCluster' // One endpoint. All of the bot's keys are in one slot anyway.
    evictionPolicy: 'NoEviction'
    persistence: { aofEnabled: true, aofFrequency: '1s' }
  }
}

resource archive 'Microsoft.DBforPostgreSQL/flexibleServers@2024-08-01' = if (hasArchive) {
  name: name
  location: location
  sku: archiveSku
  properties: {
    version: '16'
    administratorLogin: 'bot'
    administratorLoginPassword: archivePassword
    storage: { storageSizeGB: 32, autoGrow: 'Enabled' }
    backup: { backupRetentionDays: 35 }
  }

  resource audit 'databases' = {
    name: 'audit'
  }

  // Behind TLS and a password, and open to Azure's addresses. With a private endpoint, remove this.
  resource fromAzure 'firewallRules' = {
    name: 'azure'
    properties: { startIpAddress: '0.0.0.0', endIpAddress: '0.0.0.0' }
    dependsOn: [audit]
  }
}

resource storage 'Microsoft.Storage/storageAccounts@2023-01-01' = if (withFiles) {
  name: storageName
  location: location
  kind: 'StorageV2'
  sku: { name: 'Standard_GRS' }
  properties: { minimumTlsVersion: 'TLS1_2', allowBlobPublicAccess: false, allowSharedKeyAccess: false }

  resource blobs 'blobServices' = {
    name: 'default'

    resource files 'containers' = {
      name: 'files'
    }
  }
}

resource useStorage 'Microsoft.Authorization/roleAssignments@2022-04-01' = if (withFiles) {
  name: guid(storageName, identity.id, blobContributor)
  scope: storage
  properties: {
    roleDefinitionId: blobContributor
    principalId: identity.properties.principalId
    principalType: 'ServicePrincipal'
  }
}

resource logs 'Microsoft.OperationalInsights/workspaces@2022-10-01' = {
  name: name
  location: location
  properties: { sku: { name: 'PerGB2018' } }
}

resource environment 'Microsoft.App/managedEnvironments@2024-03-01' = {
  name: name
  location: location
  properties: {
    appLogsConfiguration: {
      destination: 'log-analytics'
      logAnalyticsConfiguration: {
        customerId: logs.properties.customerId
        sharedKey: logs.listKeys().primarySharedKey
      }
    }
  }
}

resource app 'Microsoft.App/containerApps@2024-03-01' = {
  name: name
  location: location
  identity: {
    type: 'UserAssigned'
    userAssignedIdentities: { '${identity.id}': {} }
  }
  dependsOn: [pull]
  properties: {
    environmentId: environment.id
    configuration: {
      ingress: {
        external: true
        targetPort: 3978
        additionalPortMappings: [{ external: false, targetPort: 9090 }] // /metrics stays inside the environment.
      }
      registries: [{ server: registry.properties.loginServer, identity: identity.id }]
      secrets: concat(
        [
          { name: 'audit-key', value: auditKey }
          {
            name: 'redis-url'
            value: 'rediss://:${uriComponent(database.listKeys().primaryKey)}@${redis.properties.hostName}:10000'
          }
        ],
        map(secretSettings, each => { name: each.secret, value: each.value })
      )
    }
    template: {
      revisionSuffix: 'at${revision}'
      terminationGracePeriodSeconds: 30
      scale: { minReplicas: replicas, maxReplicas: replicas } // Never zero: the clocks and the jobs need a process.
      containers: [
        {
          name: 'bot'
          image: '${registry.properties.loginServer}/${image}'
          resources: { cpu: json('0.5'), memory: '1Gi' }
          env: concat(
            [
              { name: 'MicrosoftAppType', value: 'UserAssignedMSI' }
              { name: 'MicrosoftAppId', value: identity.properties.clientId }
              { name: 'MicrosoftAppTenantId', value: identity.properties.tenantId }
              { name: 'REDIS_URL', secretRef: 'redis-url' }
              { name: 'APPROVAL_BOT_AUDIT_KEY', secretRef: 'audit-key' }
              { name: 'APPROVAL_BOT_PUBLIC_URL', value: 'https://${name}.${environment.properties.defaultDomain}' }
            ],
            withFiles
              ? [
                  { name: 'APPROVAL_BOT_FILES_URL', value: 'az://files' }
                  { name: 'AZURE_STORAGE_ACCOUNT_NAME', value: storageName }
                  { name: 'AZURE_CLIENT_ID', value: identity.properties.clientId }
                ]
              : [],
            map(secretSettings, each => { name: each.variable, secretRef: each.secret })
          )
          probes: [
            { type: 'Liveness', httpGet: { path: '/healthz', port: 3978 }, initialDelaySeconds: 20, timeoutSeconds: 5 }
            { type: 'Readiness', httpGet: { path: '/readyz', port: 3978 }, timeoutSeconds: 5 }
          ]
        }
      ]
    }
  }
}

resource bot 'Microsoft.BotService/botServices@2022-09-15' = {
  name: name
  location: 'global'
  kind: 'azurebot'
  sku: { name: 'F0' }
  properties: {
    displayName: name
    endpoint: 'https://${app.properties.configuration.ingress.fqdn}/api/messages'
    msaAppType: 'UserAssignedMSI'
    msaAppId: identity.properties.clientId
    msaAppTenantId: identity.properties.tenantId
    msaAppMSIResourceId: identity.id
  }
}

resource teams 'Microsoft.BotService/botServices/channels@2022-09-15' = {
  parent: bot
  name: 'MsTeamsChannel'
  location: 'global'
  properties: {
    channelName: 'MsTeamsChannel'
    properties: { isEnabled: true }
  }
}

output MicrosoftAppId string = identity.properties.clientId
output url string = 'https://${app.properties.configuration.ingress.fqdn}'
