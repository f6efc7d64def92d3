# Adds a volume for a flow's attachments, and the certificate that their downloads need. Name both files:
#   CERTIFICATE=/PATH/TO/bot.pem docker compose -f deploy/compose.yaml -f deploy/compose.files.yaml up --build -d
# The user 10001 must be able to read that file.
services:
  bot:
    environment:
      APPROVAL_BOT_FILES_URL: file:///files
      APPROVAL_BOT_PUBLIC_URL: https://${DOMAIN}
      APPROVAL_BOT_APP_CERTIFICATE: /run/secrets/certificate
    volumes: ["files:/files"]
    secrets: [certificate]

secrets:
  certificate:
    file: ${CERTIFICATE:?Set CERTIFICATE to the path of the PEM file with the bot's key and certificate.}

volumes:
  files: {}
