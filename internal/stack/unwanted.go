//go:build !(servers || stack || soak || deploy || capture)

package stack

const serversWanted = false
