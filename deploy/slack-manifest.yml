# Paste this into "Create New App", "From a manifest", at https://api.slack.com/apps. See docs/integrations.md.
display_information:
  name: Rootcase
  description: Names the cause of a failed data check, and takes your verdict.
features:
  bot_user:
    display_name: Rootcase
    always_online: false
oauth_config:
  scopes:
    bot:
      - chat:write
      # To find a post again after a lost answer. `groups` are private channels.
      - channels:history
      - groups:history
      # Only if a channel is given by its #name.
      - channels:read
      - groups:read
      # Only to mention owners by their email.
      - users:read
      - users:read.email
settings:
  interactivity:
    is_enabled: true
    # For signed HTTP, switch Socket Mode off and give the address of `rootcase serve`:
    # request_url: https://rootcase.example.com/slack/events
  socket_mode_enabled: true
  org_deploy_enabled: false
  token_rotation_enabled: false
