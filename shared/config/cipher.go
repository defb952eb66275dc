package config

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/hex"

	"pintail/shared/cdc"
)

// Cipher encrypts, under the hash key, a source's value that a checkpoint must hold although the table has it hashed.
func (t Table) Cipher() (cipher.AEAD, error) {
	key, err := hex.DecodeString(t.Digest(cdc.Varchar.Of("\x00checkpoint key")).Text)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
