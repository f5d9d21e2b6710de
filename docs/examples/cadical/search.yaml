command: >
  cadical -q -n --stabilize={stabilize} --stabilizeonly={stabilizeonly} --restartint={restartint}
  --reducetarget={reducetarget} --scorefactor={scorefactor} --shrink={shrink} --vivify={vivify}
  --subsume={subsume} --bumpreason={bumpreason} {instance}
space:
  stabilize: {choice: [true, false]}
  stabilizeonly: {choice: [true, false], when: {stabilize: true}}
  restartint: {loguniform_int: [1, 10000]}
  reducetarget: {uniform_int: [30, 95], step: 5}
  scorefactor: {uniform_int: [800, 995], step: 5}
  shrink: {choice: [0, 1, 2, 3]}
  vivify: {choice: [true, false]}
  subsume: {choice: [true, false]}
  bumpreason: {choice: [true, false]}
baseline:                       # The defaults.
  {stabilize: true, stabilizeonly: false, restartint: 2, reducetarget: 75, scorefactor: 950,
   shrink: 3, vivify: true, subsume: true, bumpreason: true}
instances: cnf/*.cnf
holdout: unseen/*.cnf
metric: cpu_s
success_exit_codes: [10, 20]    # Satisfiable or not. With 0 it has given up.
run_timeout: 5s
failure_value: 50s
scheduler: race
num_samples: 40
