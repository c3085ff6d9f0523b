require "sidekiq/api"

Sidekiq.options[:poll_interval_average] = 0.1

class Record
  include Sidekiq::Worker

  def perform(number)
    Sidekiq.redis { |redis| redis.rpush("done", number) }
  end
end

class Fail
  include Sidekiq::Worker
  sidekiq_options retry: 0

  def perform
    raise "on purpose"
  end
end
