// Command audit is the Lambda function that compares every table with its source on a schedule.
package main

import "pintail/shared/function"

func main() { function.Start(function.Audit) }
