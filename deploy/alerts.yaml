# Prometheus rules for what needs a person. Scrape every replica's --metrics-port.
groups:
  - name: approval-bot
    rules:
      - alert: ApprovalBotUnknownOutcome
        expr: sum(increase(approval_bot_unknown_outcomes_total[15m])) > 0
        labels: {severity: page}
        annotations:
          summary: A call started, and may or may not have happened.
          description: Find it with approval-bot runs list, and look its idempotency key up in the system that it called.
      - alert: ApprovalBotRedisDown
        expr: min(approval_bot_redis_up) == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: Redis does not answer, so nothing can be asked or decided.
          description: Run approval-bot doctor.
      - alert: ApprovalBotRedisFull
        expr: min(approval_bot_redis_writable) == 0 and min(approval_bot_redis_up) == 1
        for: 1m
        labels: {severity: page}
        annotations:
          summary: Redis answers but takes no writes, so nothing can be asked or decided.
          description: Give it more memory or disk.
      - alert: ApprovalBotNotScraped
        expr: absent(approval_bot_redis_up)
        for: 5m
        labels: {severity: page}
        annotations:
          summary: No replica reports metrics.
          description: Read the replicas' logs, and check the scrape target.
      - alert: ApprovalBotJobsStuck
        expr: max by (queue) (approval_bot_oldest_job_seconds) > 600
        for: 5m
        labels: {severity: page}
        annotations:
          summary: Work has waited in the {{ $labels.queue }} queue for ten minutes.
          description: Look for a slow model or tool, or add replicas.
      - alert: ApprovalBotArchiveBehind
        expr: min(approval_bot_archive_up) == 0 or max(approval_bot_archive_lag_seconds) > 300
        for: 2m
        labels: {severity: ticket}
        annotations:
          summary: The archive is down or behind. Approvals go on, and the audit grows in Redis meanwhile.
          description: Run approval-bot doctor, and look for "archive stopped" in the log.
      - alert: ApprovalBotJobsSetAside
        expr: max(approval_bot_jobs_set_aside) > 0
        labels: {severity: ticket}
        annotations:
          summary: A job kept failing and was set aside.
          description: See approval-bot jobs list. Put the cause right, then retry or drop it.
      - alert: ApprovalBotUndoFailing
        expr: max(approval_bot_failing_undos) > 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: An undo keeps failing, so something that should have been taken back is still in place.
          description: approval-bot requests list --stuck says which, and why.
      - alert: ApprovalBotFrozenLong
        expr: max(approval_bot_freezes) > 0
        for: 4h
        labels: {severity: ticket}
        annotations:
          summary: An action has been frozen for four hours.
          description: See approval-bot freeze --list.
      - alert: ApprovalBotDeliveryFailed
        expr: sum(increase(approval_bot_delivery_failures_total[1h])) > 0
        labels: {severity: ticket}
        annotations:
          summary: A card or a message could not be delivered.
          description: approval-bot doctor says which reviewers cannot be reached.
      - alert: ApprovalBotRequestWaitingLong
        expr: max(approval_bot_oldest_request_seconds) > 3 * 86400
        labels: {severity: ticket}
        annotations:
          summary: A request has waited for three days.
          description: approval-bot runs show says whom it waits for.
