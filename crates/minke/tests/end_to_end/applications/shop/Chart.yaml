apiVersion: v2
name: shop
description: nginx in front of PostgreSQL, with a migration hook
version: 1.0.0
