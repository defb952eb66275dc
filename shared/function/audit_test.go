package function

import (
	"strings"
	"testing"
)

func TestTheAuditNamesABadSettingOrSecret(t *testing.T) {
	for want, set := range map[string]variables{
		"SourceSecretArn":      {},
		"PINTAIL_AUDIT_EVERY":  {"PINTAIL_SOURCE_SECRET": "a secret", "PINTAIL_AUDIT_EVERY": "24"},
		"PINTAIL_AUDIT_SETTLE": {"PINTAIL_SOURCE_SECRET": "a secret", "PINTAIL_AUDIT_SETTLE": "0s"},
	} {
		env, _ := environment(t, "", set)
		if _, err := Audit(env); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}

	env, log := environment(t, "", variables{"PINTAIL_SOURCE_SECRET": createSecret(t, `{"username": "reader", "password": "hunter2"}`)})
	loader := start(t, KafkaBatch, env)
	_, err := loader.Invoke(t.Context(), snapshot(t))
	must(t, err)
	must(t, loader.Close())
	if message := stops(t, start(t, Audit, env), []byte("{}"), "names no database"); strings.Contains(message+log.String(), "hunter2") {
		t.Errorf("the password is in %q or in the log", message)
	}
}
