#!/bin/bash
#SBATCH --nodes=2 --cpus-per-task=2 --time=4:00:00 --requeue
exec tuned slurm -- tuned run search.yaml --name big
