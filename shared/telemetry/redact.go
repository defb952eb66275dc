package telemetry

import (
	"cmp"
	"slices"
	"strings"
	"sync"
)

// Redactor removes known secrets from text. The zero Redactor is ready, and safe for concurrent use.
type Redactor struct {
	mu sync.RWMutex
	// secrets is sorted longest first: if one contains another, replacing the shorter first would leave the rest of the longer.
	// None is ever removed, so a secret stays hidden after it is rotated.
	secrets []string
}

// Hide makes every later Redact remove secret.
func (r *Redactor) Hide(secret string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if secret == "" || slices.Contains(r.secrets, secret) {
		return
	}
	r.secrets = append(r.secrets, secret)
	slices.SortFunc(r.secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
}

// Redact returns text without the hidden secrets.
func (r *Redactor) Redact(text string) string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, secret := range r.secrets {
		text = strings.ReplaceAll(text, secret, "[redacted]")
	}
	return text
}
