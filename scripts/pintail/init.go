package main

type initCommand struct{}
