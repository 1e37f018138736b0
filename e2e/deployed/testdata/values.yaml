appArmorProfile: podlinger
config:
  lookInterval: 5s
  thresholds: {hold: 40s}
  conditions: {clearAfter: 10s}
  kinds:
    ZombieSandbox: {delay: 20s}
    HookStuck: {delay: 20s}
    TerminationStuck: {delay: 20s}
    RuntimeUnresponsive: {delay: 10s}
