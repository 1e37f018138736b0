VERSION ?= $(shell git describe --tags --match 'v*' --dirty 2>/dev/null || echo v0.0.0-$$(git rev-parse --short HEAD 2>/dev/null || echo devel))
LDFLAGS := -s -w -X github.com/podlinger/podlinger/internal/version.release=$(VERSION)
export CGO_ENABLED := 0
export PATH := $(CURDIR)/bin:$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/podlinger/tools/bin:$(PATH):/usr/sbin:/sbin

NEW := -suite trixie -cgroup 2 -driver systemd
OLD := -suite bookworm -cgroup 1 -driver cgroupfs

# $(call on-node,FLAGS,PACKAGE,TEST FLAGS) compiles first, so that the guest has the machine to itself.
define on-node
go test -c -trimpath -tags e2e -o bin/$(2).test ./e2e/$(2)
bin/testnode $(1) env -C e2e/$(2) ../../bin/$(2).test -test.v -test.parallel 8 -test.timeout 40m $(3) $(ARGS)
endef

.PHONY: help build unit test test-new test-old e2e test-api test-cluster matrix soak fuzz bench demo lint manifest dist testnode

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-13s %s\n", $$1, $$2}' Makefile

build: ## Write static binaries to bin/
	go build -trimpath -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

unit: ## Unit and replay tests, with the race detector; needs no root
	CGO_ENABLED=1 go test -race ./...

test: unit test-new test-old ## The unit tier, and the runtime tier on a new and an old node; needs root

e2e: test test-api test-cluster ## All of that, and the tiers with an API server and a kubelet

testnode:
	@e2e/install.sh runtime
	go build -trimpath -o bin/ ./e2e/testnode

test-new: testnode
	$(call on-node,$(NEW) $(NODE),runtime)

test-old: testnode
	$(call on-node,$(OLD) $(NODE),runtime)

test-api: testnode build ## Against a real control plane, without a guest
	@e2e/install.sh cluster
	$(call on-node,-no-guest,api)

test-cluster: testnode ## The DaemonSet under a real kubelet
	@e2e/install.sh cluster
	$(call on-node,$(NEW) -cluster $(NODE),deployed)

matrix: testnode ## The runtime tier on the other combinations; NODE='-binaries DIR' brings your own runtime
	$(call on-node,-suite forky -cgroup 2 -driver systemd $(NODE),runtime)
	$(call on-node,-suite trixie -cgroup 2 -driver cgroupfs $(NODE),runtime)
	$(call on-node,-suite bookworm -cgroup 1 -driver systemd $(NODE),runtime)

demo: testnode ## Boot the test node, stage three faults, and show what podlinger finds; needs root
	go build -trimpath -o bin/ ./e2e/demo
	bin/testnode $(NEW) bin/demo

lint: ## golangci-lint and go vet
	@e2e/install.sh lint
	golangci-lint run
	go vet -tags e2e ./...

manifest: ## Write deploy/daemonset.yaml from the chart's defaults
	deploy/render.sh > deploy/daemonset.yaml
