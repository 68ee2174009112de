SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
CREATE SCHEMA shadowlane;
CREATE TYPE shadowlane.procrastinate_job_event_type AS ENUM (
    'deferred',
    'started',
    'deferred_for_retry',
    'failed',
    'succeeded',
    'cancelled',
    'abort_requested',
    'aborted',
    'scheduled',
    'retried'
);
CREATE TYPE shadowlane.procrastinate_job_status AS ENUM (
    'todo',
    'doing',
    'succeeded',
    'failed',
    'cancelled',
    'aborting',
    'aborted'
);
CREATE TYPE shadowlane.procrastinate_job_to_defer_v1 AS (
	queue_name character varying,
	task_name character varying,
	priority integer,
	lock text,
	queueing_lock text,
	args jsonb,
	scheduled_at timestamp with time zone
);
CREATE FUNCTION shadowlane.procrastinate_cancel_job_v1(job_id bigint, abort boolean, delete_job boolean) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE
    _job_id bigint;
BEGIN
    IF delete_job THEN
        DELETE FROM procrastinate_jobs
        WHERE id = job_id AND status = 'todo'
        RETURNING id INTO _job_id;
    END IF;
    IF _job_id IS NULL THEN
        IF abort THEN
            UPDATE procrastinate_jobs
            SET abort_requested = true,
                status = CASE status
                    WHEN 'todo' THEN 'cancelled'::procrastinate_job_status ELSE status
                END
            WHERE id = job_id AND status IN ('todo', 'doing')
            RETURNING id INTO _job_id;
        ELSE
            UPDATE procrastinate_jobs
            SET status = 'cancelled'::procrastinate_job_status
            WHERE id = job_id AND status = 'todo'
            RETURNING id INTO _job_id;
        END IF;
    END IF;
    RETURN _job_id;
END;
$$;
CREATE FUNCTION shadowlane.procrastinate_defer_jobs_v1(jobs shadowlane.procrastinate_job_to_defer_v1[]) RETURNS bigint[]
    LANGUAGE plpgsql
    AS $$
DECLARE
    job_ids bigint[];
BEGIN
    WITH inserted_jobs AS (
        INSERT INTO procrastinate_jobs (queue_name, task_name, priority, lock, queueing_lock, args, scheduled_at)
        SELECT (job).queue_name,
               (job).task_name,
               (job).priority,
               (job).lock,
               (job).queueing_lock,
               (job).args,
               (job).scheduled_at
        FROM unnest(jobs) AS job
        RETURNING id
    )
    SELECT array_agg(id) FROM inserted_jobs INTO job_ids;
    RETURN job_ids;
END;
$$;
CREATE FUNCTION shadowlane.procrastinate_defer_periodic_job_v2(_queue_name character varying, _lock character varying, _queueing_lock character varying, _task_name character varying, _priority integer, _periodic_id character varying, _defer_timestamp bigint, _args jsonb) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE
	_job_id bigint;
	_defer_id bigint;
BEGIN
    INSERT
        INTO procrastinate_periodic_defers (task_name, periodic_id, defer_timestamp)
        VALUES (_task_name, _periodic_id, _defer_timestamp)
        ON CONFLICT DO NOTHING
        RETURNING id into _defer_id;
    IF _defer_id IS NULL THEN
        RETURN NULL;
    END IF;
    UPDATE procrastinate_periodic_defers
        SET job_id = (
            SELECT COALESCE((
                SELECT unnest(procrastinate_defer_jobs_v1(
                    ARRAY[
                        ROW(
                            _queue_name,
                            _task_name,
                            _priority,
                            _lock,
                            _queueing_lock,
                            _args,
                            NULL::timestamptz
                        )
                    ]::procrastinate_job_to_defer_v1[]
                ))
            ), NULL)
        )
        WHERE id = _defer_id
        RETURNING job_id INTO _job_id;
    DELETE
        FROM procrastinate_periodic_defers
        USING (
            SELECT id
            FROM procrastinate_periodic_defers
            WHERE procrastinate_periodic_defers.task_name = _task_name
            AND procrastinate_periodic_defers.periodic_id = _periodic_id
            AND procrastinate_periodic_defers.defer_timestamp < _defer_timestamp
            ORDER BY id
            FOR UPDATE
        ) to_delete
        WHERE procrastinate_periodic_defers.id = to_delete.id;
    RETURN _job_id;
END;
$$;
CREATE TABLE shadowlane.procrastinate_jobs (
    id bigint NOT NULL,
    queue_name character varying(128) NOT NULL,
    task_name character varying(128) NOT NULL,
    priority integer DEFAULT 0 NOT NULL,
    lock text,
    queueing_lock text,
    args jsonb DEFAULT '{}'::jsonb NOT NULL,
    status shadowlane.procrastinate_job_status DEFAULT 'todo'::shadowlane.procrastinate_job_status NOT NULL,
    scheduled_at timestamp with time zone,
    attempts integer DEFAULT 0 NOT NULL,
    abort_requested boolean DEFAULT false NOT NULL,
    worker_id bigint,
    CONSTRAINT check_not_todo_abort_requested CHECK ((NOT ((status = 'todo'::shadowlane.procrastinate_job_status) AND (abort_requested = true))))
);
CREATE FUNCTION shadowlane.procrastinate_fetch_job_v2(target_queue_names character varying[], p_worker_id bigint) RETURNS shadowlane.procrastinate_jobs
    LANGUAGE plpgsql
    AS $$
DECLARE
	found_jobs procrastinate_jobs;
BEGIN
    WITH candidate AS (
        SELECT jobs.*
            FROM procrastinate_jobs AS jobs
            WHERE
                -- reject the job if its lock has earlier or higher priority jobs
                NOT EXISTS (
                    SELECT 1
                        FROM procrastinate_jobs AS other_jobs
                        WHERE
                            jobs.lock IS NOT NULL
                            AND other_jobs.lock = jobs.lock
                            AND (
                                -- job with same lock is already running
                                other_jobs.status = 'doing'
                                OR
                                -- job with same lock is waiting and has higher priority (or same priority but was queued first)
                                (
                                    other_jobs.status = 'todo'
                                    AND (
                                        other_jobs.priority > jobs.priority
                                        OR (
                                        other_jobs.priority = jobs.priority
                                        AND other_jobs.id < jobs.id
                                        )
                                    )
                                )
                            )
                )
                AND jobs.status = 'todo'
                AND (target_queue_names IS NULL OR jobs.queue_name = ANY( target_queue_names ))
                AND (jobs.scheduled_at IS NULL OR jobs.scheduled_at <= now())
            ORDER BY jobs.priority DESC, jobs.id ASC LIMIT 1
            FOR UPDATE OF jobs SKIP LOCKED
    )
    UPDATE procrastinate_jobs
        SET status = 'doing', worker_id = p_worker_id
        FROM candidate
        WHERE procrastinate_jobs.id = candidate.id
        RETURNING procrastinate_jobs.* INTO found_jobs;
 RETURN found_jobs;
END;
$$;
CREATE FUNCTION shadowlane.procrastinate_finish_job_v1(job_id bigint, end_status shadowlane.procrastinate_job_status, delete_job boolean) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    _job_id bigint;
BEGIN
    IF end_status NOT IN ('succeeded', 'failed', 'aborted') THEN
        RAISE 'End status should be either "succeeded", "failed" or "aborted" (job id: %)', job_id;
    END IF;
    IF delete_job THEN
        DELETE FROM procrastinate_jobs
        WHERE id = job_id AND status IN ('todo', 'doing')
        RETURNING id INTO _job_id;
    ELSE
        UPDATE procrastinate_jobs
        SET status = end_status,
            abort_requested = false,
            attempts = CASE status
                WHEN 'doing' THEN attempts + 1 ELSE attempts
            END
        WHERE id = job_id AND status IN ('todo', 'doing')
        RETURNING id INTO _job_id;
    END IF;
    IF _job_id IS NULL THEN
        RAISE 'Job was not found or not in "doing" or "todo" status (job id: %)', job_id;
    END IF;
END;
$$;
CREATE FUNCTION shadowlane.procrastinate_notify_queue_abort_job_v1() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
DECLARE
    payload TEXT;
BEGIN
    SELECT json_build_object('type', 'abort_job_requested', 'job_id', NEW.id)::text INTO payload;
	PERFORM pg_notify('procrastinate_queue_v1#' || NEW.queue_name, payload);
	PERFORM pg_notify('procrastinate_any_queue_v1', payload);
	RETURN NEW;
END;
$$;
CREATE FUNCTION shadowlane.procrastinate_notify_queue_job_inserted_v1() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
DECLARE
    payload TEXT;
BEGIN
    SELECT json_build_object('type', 'job_inserted', 'job_id', NEW.id)::text INTO payload;
	PERFORM pg_notify('procrastinate_queue_v1#' || NEW.queue_name, payload);
	PERFORM pg_notify('procrastinate_any_queue_v1', payload);
	RETURN NEW;
END;
$$;
CREATE FUNCTION shadowlane.procrastinate_prune_stalled_workers_v1(seconds_since_heartbeat double precision) RETURNS TABLE(worker_id bigint)
    LANGUAGE plpgsql
    AS $$
BEGIN
    RETURN QUERY
    DELETE FROM procrastinate_workers
    WHERE last_heartbeat < NOW() - (seconds_since_heartbeat || 'SECOND')::INTERVAL
    RETURNING procrastinate_workers.id;
END;
$$;
CREATE FUNCTION shadowlane.procrastinate_register_worker_v1() RETURNS TABLE(worker_id bigint)
    LANGUAGE plpgsql
    AS $$
BEGIN
    RETURN QUERY
    INSERT INTO procrastinate_workers DEFAULT VALUES
    RETURNING procrastinate_workers.id;
END;
$$;
CREATE FUNCTION shadowlane.procrastinate_retry_job_v1(job_id bigint, retry_at timestamp with time zone, new_priority integer, new_queue_name character varying, new_lock character varying) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    _job_id bigint;
    _abort_requested boolean;
BEGIN
    SELECT abort_requested FROM procrastinate_jobs
    WHERE id = job_id AND status = 'doing'
    FOR UPDATE
    INTO _abort_requested;
    IF _abort_requested THEN
        UPDATE procrastinate_jobs
        SET status = 'failed'::procrastinate_job_status
        WHERE id = job_id AND status = 'doing'
        RETURNING id INTO _job_id;
    ELSE
        UPDATE procrastinate_jobs
        SET status = 'todo'::procrastinate_job_status,
            attempts = attempts + 1,
            scheduled_at = retry_at,
            priority = COALESCE(new_priority, priority),
            queue_name = COALESCE(new_queue_name, queue_name),
            lock = COALESCE(new_lock, lock)
        WHERE id = job_id AND status = 'doing'
        RETURNING id INTO _job_id;
    END IF;
    IF _job_id IS NULL THEN
        RAISE 'Job was not found or not in "doing" status (job id: %)', job_id;
    END IF;
END;
$$;
CREATE FUNCTION shadowlane.procrastinate_retry_job_v2(job_id bigint, retry_at timestamp with time zone, new_priority integer, new_queue_name character varying, new_lock character varying) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    _job_id bigint;
    _abort_requested boolean;
    _current_status procrastinate_job_status;
BEGIN
    SELECT status, abort_requested FROM procrastinate_jobs
    WHERE id = job_id AND status IN ('doing', 'failed')
    FOR UPDATE
    INTO _current_status, _abort_requested;
    IF _current_status = 'doing' AND _abort_requested THEN
        UPDATE procrastinate_jobs
        SET status = 'failed'::procrastinate_job_status
        WHERE id = job_id AND status = 'doing'
        RETURNING id INTO _job_id;
    ELSE
        UPDATE procrastinate_jobs
        SET status = 'todo'::procrastinate_job_status,
            attempts = attempts + 1,
            scheduled_at = retry_at,
            priority = COALESCE(new_priority, priority),
            queue_name = COALESCE(new_queue_name, queue_name),
            lock = COALESCE(new_lock, lock)
        WHERE id = job_id AND status IN ('doing', 'failed')
        RETURNING id INTO _job_id;
    END IF;
    IF _job_id IS NULL THEN
        RAISE 'Job was not found or has an invalid status to retry (job id: %)', job_id;
    END IF;
END;
$$;
CREATE FUNCTION shadowlane.procrastinate_trigger_abort_requested_events_procedure_v1() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO procrastinate_events(job_id, type)
        VALUES (NEW.id, 'abort_requested'::procrastinate_job_event_type);
    RETURN NEW;
END;
$$;
CREATE FUNCTION shadowlane.procrastinate_trigger_function_scheduled_events_v1() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO procrastinate_events(job_id, type, at)
        VALUES (NEW.id, 'scheduled'::procrastinate_job_event_type, NEW.scheduled_at);
	RETURN NEW;
END;
$$;
CREATE FUNCTION shadowlane.procrastinate_trigger_function_status_events_insert_v1() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO procrastinate_events(job_id, type)
        VALUES (NEW.id, 'deferred'::procrastinate_job_event_type);
	RETURN NEW;
END;
$$;
CREATE FUNCTION shadowlane.procrastinate_trigger_function_status_events_update_v1() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    WITH t AS (
        SELECT CASE
            WHEN OLD.status = 'todo'::procrastinate_job_status
                AND NEW.status = 'doing'::procrastinate_job_status
                THEN 'started'::procrastinate_job_event_type
            WHEN OLD.status = 'doing'::procrastinate_job_status
                AND NEW.status = 'todo'::procrastinate_job_status
                THEN 'deferred_for_retry'::procrastinate_job_event_type
            WHEN OLD.status = 'doing'::procrastinate_job_status
                AND NEW.status = 'failed'::procrastinate_job_status
                THEN 'failed'::procrastinate_job_event_type
            WHEN OLD.status = 'doing'::procrastinate_job_status
                AND NEW.status = 'succeeded'::procrastinate_job_status
                THEN 'succeeded'::procrastinate_job_event_type
            WHEN OLD.status = 'todo'::procrastinate_job_status
                AND (
                    NEW.status = 'cancelled'::procrastinate_job_status
                    OR NEW.status = 'failed'::procrastinate_job_status
                    OR NEW.status = 'succeeded'::procrastinate_job_status
                )
                THEN 'cancelled'::procrastinate_job_event_type
            WHEN OLD.status = 'doing'::procrastinate_job_status
                AND NEW.status = 'aborted'::procrastinate_job_status
                THEN 'aborted'::procrastinate_job_event_type
            WHEN OLD.status = 'failed'::procrastinate_job_status
                AND NEW.status = 'todo'::procrastinate_job_status
                THEN 'retried'::procrastinate_job_event_type
            ELSE NULL
        END as event_type
    )
    INSERT INTO procrastinate_events(job_id, type)
        SELECT NEW.id, t.event_type
        FROM t
        WHERE t.event_type IS NOT NULL;
	RETURN NEW;
END;
$$;
CREATE FUNCTION shadowlane.procrastinate_unlink_periodic_defers_v1() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    UPDATE procrastinate_periodic_defers
    SET job_id = NULL
    WHERE job_id = OLD.id;
    RETURN OLD;
END;
$$;
CREATE FUNCTION shadowlane.procrastinate_unregister_worker_v1(worker_id bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    DELETE FROM procrastinate_workers
    WHERE id = worker_id;
END;
$$;
CREATE FUNCTION shadowlane.procrastinate_update_heartbeat_v1(worker_id bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    UPDATE procrastinate_workers
    SET last_heartbeat = NOW()
    WHERE id = worker_id;
END;
$$;
CREATE TABLE shadowlane.procrastinate_events (
    id bigint NOT NULL,
    job_id bigint NOT NULL,
    type shadowlane.procrastinate_job_event_type,
    at timestamp with time zone DEFAULT now()
);
CREATE SEQUENCE shadowlane.procrastinate_events_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE shadowlane.procrastinate_events_id_seq OWNED BY shadowlane.procrastinate_events.id;
CREATE SEQUENCE shadowlane.procrastinate_jobs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE shadowlane.procrastinate_jobs_id_seq OWNED BY shadowlane.procrastinate_jobs.id;
CREATE TABLE shadowlane.procrastinate_periodic_defers (
    id bigint NOT NULL,
    task_name character varying(128) NOT NULL,
    defer_timestamp bigint,
    job_id bigint,
    periodic_id character varying(128) DEFAULT ''::character varying NOT NULL
);
CREATE SEQUENCE shadowlane.procrastinate_periodic_defers_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE shadowlane.procrastinate_periodic_defers_id_seq OWNED BY shadowlane.procrastinate_periodic_defers.id;
CREATE TABLE shadowlane.procrastinate_workers (
    id bigint NOT NULL,
    last_heartbeat timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE shadowlane.procrastinate_workers ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME shadowlane.procrastinate_workers_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE shadowlane.shadowlane_annotations (
    key bigint NOT NULL,
    kind text NOT NULL,
    "position" integer NOT NULL,
    experiment text NOT NULL,
    body bytea NOT NULL
);
CREATE TABLE shadowlane.shadowlane_bodies (
    key bigint NOT NULL,
    body bytea NOT NULL
);
CREATE TABLE shadowlane.shadowlane_experiments (
    name text NOT NULL,
    paused boolean NOT NULL,
    retention_days double precision,
    outcomes bytea
);
CREATE TABLE shadowlane.shadowlane_forgotten (
    subject text NOT NULL,
    "time" double precision NOT NULL
);
CREATE TABLE shadowlane.shadowlane_format (
    version integer NOT NULL,
    salt bytea NOT NULL,
    keys text NOT NULL,
    pepper bytea NOT NULL
);
CREATE TABLE shadowlane.shadowlane_job_ends (
    experiment text NOT NULL,
    process text NOT NULL,
    how text NOT NULL,
    jobs bigint NOT NULL
);
CREATE TABLE shadowlane.shadowlane_jobs (
    key bigint NOT NULL,
    experiment text NOT NULL,
    queue text NOT NULL,
    process text NOT NULL,
    "time" double precision NOT NULL,
    subject text,
    last_tried boolean NOT NULL,
    payload bytea NOT NULL
);
CREATE TABLE shadowlane.shadowlane_judgements (
    key bigint NOT NULL,
    digest text NOT NULL,
    reply bytea NOT NULL
);
CREATE TABLE shadowlane.shadowlane_processes (
    experiment text NOT NULL,
    id bytea NOT NULL,
    state bytea NOT NULL
);
CREATE TABLE shadowlane.shadowlane_records (
    key bigint NOT NULL,
    experiment text NOT NULL,
    id bytea NOT NULL,
    "time" double precision NOT NULL,
    subject text,
    request_id text,
    outline bytea NOT NULL
);
CREATE SEQUENCE shadowlane.shadowlane_records_key_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE shadowlane.shadowlane_records_key_seq OWNED BY shadowlane.shadowlane_records.key;
CREATE TABLE shadowlane.shadowlane_scores (
    key bigint NOT NULL,
    judge bytea NOT NULL,
    card bytea NOT NULL
);
CREATE TABLE shadowlane.shadowlane_spend (
    experiment text NOT NULL,
    day text NOT NULL,
    process text NOT NULL,
    usd double precision NOT NULL
);
ALTER TABLE ONLY shadowlane.procrastinate_events ALTER COLUMN id SET DEFAULT nextval('shadowlane.procrastinate_events_id_seq'::regclass);
ALTER TABLE ONLY shadowlane.procrastinate_jobs ALTER COLUMN id SET DEFAULT nextval('shadowlane.procrastinate_jobs_id_seq'::regclass);
ALTER TABLE ONLY shadowlane.procrastinate_periodic_defers ALTER COLUMN id SET DEFAULT nextval('shadowlane.procrastinate_periodic_defers_id_seq'::regclass);
ALTER TABLE ONLY shadowlane.shadowlane_records ALTER COLUMN key SET DEFAULT nextval('shadowlane.shadowlane_records_key_seq'::regclass);
INSERT INTO shadowlane.procrastinate_events VALUES (1, 1, 'deferred', '2027-01-01 02:24:30.426429+00');
INSERT INTO shadowlane.procrastinate_events VALUES (2, 2, 'deferred', '2027-01-01 02:24:30.426429+00');
INSERT INTO shadowlane.procrastinate_events VALUES (3, 3, 'deferred', '2027-01-01 02:24:31.427303+00');
INSERT INTO shadowlane.procrastinate_events VALUES (4, 4, 'deferred', '2027-01-01 02:24:31.427303+00');
INSERT INTO shadowlane.procrastinate_events VALUES (5, 5, 'deferred', '2027-01-01 02:24:37.20904+00');
INSERT INTO shadowlane.procrastinate_events VALUES (6, 6, 'deferred', '2027-01-01 02:24:37.20904+00');
INSERT INTO shadowlane.procrastinate_jobs VALUES (1, '440c314f9f1d9cc21de063e33d3f604c', 'shadowlane', 0, NULL, NULL, '{}', 'todo', NULL, 0, false, NULL);
INSERT INTO shadowlane.procrastinate_jobs VALUES (2, '440c314f9f1d9cc21de063e33d3f604c', 'shadowlane', 0, NULL, NULL, '{}', 'todo', NULL, 0, false, NULL);
INSERT INTO shadowlane.procrastinate_jobs VALUES (3, '6e2dd5ec33f6821dd6c20e893a03ddc9', 'shadowlane', 0, NULL, NULL, '{}', 'todo', NULL, 0, false, NULL);
INSERT INTO shadowlane.procrastinate_jobs VALUES (4, '6e2dd5ec33f6821dd6c20e893a03ddc9', 'shadowlane', 0, NULL, NULL, '{}', 'todo', NULL, 0, false, NULL);
INSERT INTO shadowlane.procrastinate_jobs VALUES (5, '892e3b221b2288d1455df2fffd3f744a', 'shadowlane', 0, NULL, NULL, '{}', 'todo', NULL, 0, false, NULL);
INSERT INTO shadowlane.procrastinate_jobs VALUES (6, '892e3b221b2288d1455df2fffd3f744a', 'shadowlane', 0, NULL, NULL, '{}', 'todo', NULL, 0, false, NULL);
INSERT INTO shadowlane.shadowlane_experiments VALUES ('versioned', false, NULL, NULL);
INSERT INTO shadowlane.shadowlane_experiments VALUES ('redacted', false, NULL, NULL);
INSERT INTO shadowlane.shadowlane_experiments VALUES ('asked', false, NULL, NULL);
INSERT INTO shadowlane.shadowlane_format VALUES (1, '\x5a4c45b589d1de722a7d873f2b9e8d77', '70e25fee', '\x00373065323566656564fafbc0fae5f656b8fe56a3ab3e6edd325bb63ad34a0c06f6db5faafa101574ccc58bc06f7efc8ee499144a43007f0101de930cd513fd1ac281e106');
INSERT INTO shadowlane.shadowlane_jobs VALUES (1, 'versioned', '440c314f9f1d9cc21de063e33d3f604c', '01a2cf101540d5a84e437f155c04fd55', 1798770267.54197, ':a0679efa56aa5c293cff1e9708499f32', false, '\x003730653235666565ab8953c16510d875b08bedc1c2f161c1b4bb53d541c1f5fa28772a333e4b6ab1588d54cfaa88f0fc7820b3bb804046de48e66975b13712670d03ba1781d99d57fca623da3a58165b7dd858e14a7bc04d4dc1487657725b6dcc547ebed2054b44ccecc01cd54c5ecb51e5c10d1915872d3ff34138c1f48ce260c7d0b920598fab8bff691498f1a097e4858e6030553e0a4852feceedac1d8a95257c2930a61005af45cfdc497b373d34227195bcd736a09f714f2f871057e98b54d9b6ecbfffebccc998be87765e28a7b44fc6279fe80b19dfde887f39db2fc3f795403ea5bf50ec562ae738d9953e45fa4824a69ef937c1680c721114c296ddb5bd0a29d90d4ab5b3885fcdfcbc110640c8cc32ab05989876b5c22db9ca398d98c90050f540e9ac2913b44a996c42cdbd105891038f30068c9cb3bcf76ac957b4d0c1f0ec2dbfb2859d955cedf2eaffb1915fa7c020bf117432ae8dc33d5f38e72fa2f6c65885f6a70ce94fb64b0580a37fb466492ef14d4b191aab7c33637b6e1bf776febd7ef879d42dfc56f848fa589815b080c21eedd3172b15d1a36cc61c793ecc7047cee6b13ee1f093202abde2a88e5a360e62f247ee1eb4def04b2f78a4d82a011593ac6a1c48a5a6db4c8ccab99b3d08f5d240c030f26c6169c45ad1ddbf640764ed029820b43ebd9f4a37a9ad34a4d72b51a3d35661b69d34b7f8e3392f588c20d0d9f286b171baa0031c74c8b7fd3b7f3d791b9eabcb3b3423371813aaee2520e34ca698055fe82cdd989e0d48c5f929a8ef5848659150688e309d977f00cd8ed8821cb4ed36af732c289914b194ada260be0f0fcf894b4d8bcd051760ba2c021759016691bda1e753230e070c7050f4feb1270f133f7d10ff6cc15befa1a175b6f6f06a0bf7ad0c99903a8ac56d4b4021bbf843a4f0de5e64b36a4702dc41dce6428c0c6631e0f2691af9cec874a70e4a65a0ae54c11e52b8df3642e911041875d3f91571937891d39ad7b398e957c255bac5f926fd5b1dd8fe84ac059262ef7a6ba308e255c211d0936993c3ec792348fbb5d9cf81430b7196b98ca15f9d3f2d126288c9fb84e57714c0ca8f65fd46422578d715146b7e3b6659b44e3cdb6c6036e4f50e09d7954bd3620da54522c5b2f8028d70dec46e5f6aedee5bd85acbccdce17ac83e99b12ef164497cbe340c12725a64a36d28705fe4974cfd793e73812c5e2f33ae7d2193db02e50cd0f0290f39bd5164a800fbac452158b6106c0c203d95ce2e9b24843301ea5e8fd9fc3c19106c0622679d28f71feba029d011e4086c01c6f15cc4c883842cf83b5194690c8877ae0c86747dbf9e2f82f1458becc66b0ba1b7c79907de9c3f55cfeb9866eed05fc92acd744932b405a20b8579c481d7c653bebdce3ebdf64f50febc852a474e5b3fbe5df9c5e0d61038d4961bc42fd5beee2c3d3cb424ba8a767767fcdc418ea507df74e1affc047c2a7d10a472084d4c95ad1c1dfe315f772f75b708adec869a458c463adc7ee08ba349ef5d19fbb2dafda002d07f2575db9b5b646fd2d5049aec1ef0d32c228bd7ecfc4ae5b59645ce4bca882a9f7fc1c9e79bb8b18c2c6766fbc487b3ece3ea3219f3eb8b590f5169d19bdc599f5d158821ddcd53b33d0b428f7ca309c4e1ae2c7fe9c111ae7e64f87f553cf13f7926d9bd7ab4db5075a51ff3b7968ce03da55ae5f3af87597e1860d135c9f075b47aa59885d0b32e2613cf95cebfa54a724c89a7b545617ef135f85ed572e7328cc1356041e0c0b865bf8544dcb1e6af5279e138c2f25ee19fd0f83f28e3c96f32a40261b0f3c9d3bf2eafb643739984a2629a2cf61440163efffd39dbb437a823db1eabc98c61a86e653f60685686358125e7e21f7a42cb3af97bbba7f820ae597b14cbf4bbb17b61d73674ef04c4d45eba39532d4f0bc8ca01fe697b8724b3a2a293e31cdcd2e5480637430f1eb71a863b911416fbd10633c39a6472afda06648e76b9a40b3bbc46b0961445ffeb5389ab87f754d9497a7f43fd9f790ee92356bc919fa7760f600d1b452b59c7682314e42c59f5d85dfca6aa7078894fe749797ff7d2cd3aadfc1dd565330856ecac1ff23437028eb84632ae9165d85c9a78968b94f94a632f08c08cd77362a3bbe99ae973c1cbdfd73d8bc03ea1f1ee77ca3793231289d62b11edcb6d26c40711177663209cf1bbd260814a8864ed85c9ce49d75a32a7b08fb86a6a493957fb1e6fd1ae79b14c76bc311303fee22cc1db3bc622957ecaeb5a00713ab583cfd7bcf9565c3fc05cedcef77ee10915f297338c2bcf8b4b74387c404c2ae238564911801f81ab56a79c29bac02ddabab0658978a181');
INSERT INTO shadowlane.shadowlane_jobs VALUES (2, 'versioned', '440c314f9f1d9cc21de063e33d3f604c', '01a2cf101540d5a84e437f155c04fd55', 1798770267.547954, ':5e9a55c15061f9695ca16077b22570fc', false, '\x003730653235666565d1e4f6fc61ee0947d2707c9f6c2fa15abef740056d8476e79d11b2dddf4c3b5dae9e641ef3fd534688b78629c83a6cb4dc800211d2204eab473c37922ec1a0618856bad647aa7f0ee10f95b7ae85417139f77f2513345a57cdcf7323507d7446d1d2123b315c67fb79903d4049b666a71fdf318929838df0f9b4a625cf66bb70619c559d16eb88af672a87742d06112429b204e12d3c80bd421bdf368e4f3edb93ebfba5549fb7f242a07e384b3797eb73059000e56fc97a023fa90099a8caf38d05651d6ff419a2b7e8b72b1184da68f493cc357bc829198aa24d060ac5cf6b23b6c94720afe495a25f24d5bd66f269898db034b0ec829e9ebd8ed130aa5463b38d0dfd7e9866eeee872b538d8499dfc4b950db7aa2062e5c504c8eaa193e56bec36197bf5714bc318d399a26b07a6d1c2ef2940c71454b5d10f8dcbf835ee7af7e5eb1bc22b7eeb24f897eb3767d70b7311496a3ff72a02846b2cf6d5088dab27595caff951a974a1d7af86b45154d54d7c1e0057c1ae895a21ae1939fa4a4e34c5c105c81ab8adb3fefcdda414edd7c8dad0262115a34c0d3a252e6a210adcd919c99905fc531c74630d22c662f090b8d090fa6573e48c336f90110e8e69d974007ef630b1a149219ece7ea67edbabc96a7bb333a92b1a293270315db74aa18e4acb5316c703da1ab43a12700205a4d518ed68b1b333c3befe185c3389237c292a521bf7245cee12e683a100318967b3feccd6b014ebeefe4baf1b60ec3e6b3019a9b78615e45106267caf7efa7cc8481bb71bb3c366c12e4871d09ad3d0c73d94f1a79260d360c9faa8d2cd6d074009bf1c3c07ec0d876a4802523a6e1c74e2994b7903f7721e8668b82a23a1db1ea90acc1ec4ed285310329347ee86f8e3748b8b499193f9618a3d4acb5da6e63f03b8b50392935296ae7dc43bd048f71aceacef68aa8f3cd2ea5dbe2e09d48be8f54406be17994f7c3918d3a8679c88b8447c10ac87f45b60a4d058a0a8af80e437a6243a7bbb17032389fbe98e8034043a11bcb5229a18e8d42a81f110916f9e723f2de1478a7961e63b7318b457afa7f94f1bb6808ad32e41417aec0facb5962cd7875677247d9a34f9e61218b880d0b889e8c22cc845cdfd91b93a7ea7024b04071ea53de5b9e339bf937d67345e3347b431071c84a0c008abc0ead8b39a0175059487235f94da80ec2adca1a1c4c5e1aad7a212ad6ad4ac6d08613751c4c1a0d99a45d013b015a173b083dc42e1c085b143be86af06e185129c5739f183f1ac30d1bb0e459594a2111ebadd265caeb145f94dcb89a3c1ab3cb32cb68abf892d6e1fc95e8aab90f23c4a801c45b604ed0d099d6398bb74019e6c6bb2e349e2c82f325490d295150ba5befbabba388686de144a2917c0dae9d2f8d681d43e9300257dbdc8283670fff5121cef1e80e353440be3850a370ce3767973bfd591990ac357504094163c97a7051b6048b8489f0c5682042500b21aa40b0c863d097d764208af4b4a2ac28803092a7f94631c5a12a83e0d8928db309f1b7908cd4ad63a3b2c5a3f9c968c385e6dcfa2fc86222792e92e11d85d76dcffaf9f9ab475f8482fb3ee27156d62cd006cf4c28ac9614c020747384c4e9c77d6eba45d3894bc45bf260fd61787ec6b8e45bd9d1bbfa31b293051519ee5e90c642196f792c465012d28a84522a4610b6d736495624106a6bf08ba5e0d24999bc12a0e1c40206826d9eccf81d0e78cab90bd947731234d1c459a017f500814b74c86df46920bdaa1e820c14bdc1157f3b5180df18989cef663a4821fae0b38b95f76dd02b02e1672f207078d5b4f8a32dcc282f2a6d1a1c8319243f456d1636812443c382ecdd7101b2d2349f2299b7afe6c4082da5899c3fa2581d25ab52a4c98b66e285f6662279a822ecb79917de15d188c9b8a1313c63317e69138259df54510dbfe15cb9df1f308bc42ae3e0263f30e40821ef31d11c9f9b24f7a57d4ddff04f1ec4eba94fc02db2b7fafb7830b15ba1b6bb005941257382f4bc7946da1500b2dbcee9983aeeaf894c37b09cbe75f1cb8d7458bd66444e1381825eec2d2c42676649d35e03d6623793b4c77724604e8aa38f4f95bfe59196f6d94438db7e1f0447831cb5f15a22a533d34a514463011343a73694665e048dde253c2269e92978a4034133d0bdd42cd16250b7ad6759433d833375ea52a27e7b93fd147ee3968e4233ce55b907218cd3bca3b807d7b4103460f5ab2cba78d263413ccb8803c880943ba3bb9b5b81d3143d0cd017543c6f8c0439d50fb8bd874ebe360dff0bcd2de1414d16c8d26f4edf72a7b22c524a95e5d3d18797d474cacb2d26d477e4');
INSERT INTO shadowlane.shadowlane_jobs VALUES (3, 'redacted', '6e2dd5ec33f6821dd6c20e893a03ddc9', '01a2cf102213cb54910986d433fbd775', 1798770270.850253, 'c14603c0:f8ef67e6bd3de195597e0db9e229f222', false, '\x003730653235666565c66ad1a2b0ce71bb64122945c3d4f087cd29cadb2179854395c74580a8f642e0468bc786e5091cb1788f66415a7a912c95d90683582c0a7eee1d0f4fe700f96dd919e9e3b8fc1b67318d9d86260e03428675684f7ce76691249c1dc2d79ddaf078291887a850cd217f9720ad4910339a06ab4b8763e4805414411617512cce743cc3d7550a3c8795e36554c2c26a1dae2fa3e69cb6bfa5b743e0a530244d2a4f379d0b8bfb35fbf131f1cf0eabbd90910aecad675128010bd868e27b5a8799d97e926070c954cfe8f1fe937d5eeac1edaca7fff1c19323133b55dff9474d10d59eaf47fae13f49ba8f68efcba6d3823d45de0226639b7c7edf5ed1c39b4da44b8d5e950a365ae74fc8fde845b2a814f645f75e75ce4ed301242ef4f7db7341e708335930fa2c3ac1a6170ad247cfb97a98b74f108627482bc5586a1bd1b6c2d190753a7b1ab65c05fd31288f5e839f1b76ea5f09c5fbfc8eb6c957ef36d424d8b7f4cd123d491f93b116058ca31e6398f65e321f9fc3c8bab446cf541fdcaa61d43eba6dc410df8af121dee5982d84fd5e6188325a83f8accbd2d602a8d1a45dc0f51ff9c9c83d0b543f156716a6f61a64ddcbe98da3e1ed5939b4e083a203fe8ff01116590a1ce8068ad41fce6f8b6891b49962e222bae9c60320854e93da388ae8dc7aee2e80da94627641ceba77ddde783cdc6d7a1d43ef7a495a06384b2f123f49c6e8a25d65ff121978b393d25a8f3cf4204d896d762759409f0e9dfce083536ef18868a6e8ce72c469fcc99a3894521cd81695259b8e630d02e17f5a36c410a0fe315fe3e4f26aede3f666efb126b1bff3e62a4e80ec137ae7885fa1ab75828f2e8822690e5d56f8ee515cb51393ef18e5c442be607e49b75c47ddb0e44c2cd93eecbda37bca509f36b100f828f6af55e67cfb9ff3fded3f91293fc2c2c1535601314136baaaea7dafddfe78cdc70663f75392e4e9f9e98e2173c70c9158eefcfe413df337b10c9b4906388ca7faa338fa9319d3a3faaa28f91abee5c4238d173f2315fd6c26e6b5bae935e6738ef6877662b6f331ff925ce1b690792db15074f158879d94f2caaf12b880fa00fd5b46e2fa66bc22951c2665d87336179c10d25e8e41e4056d1134db229b282ae0ee672a10f4ebf1f345fd796eb55cc3f3ae4a34a04a4a8f8c0ccabe47fc1770856d69de9622c64d632e7134121400c12e319cf4cf8d88ded2394af211c26e525db967bc570344fa1e94343e57270119a23664fb58157eac3bef43a2ad07045a6d8a9d93657737ce9054921efe2e05609056cc8c2787994f93cbd1c7eeb5fab88a2376e81a277deb7bf3ad8a5897dddcb5456c380ef9076e8b9c4b8f3da63eac613cbf593408ef5e7acbf00520cecf837bcc63551052a7080890f1e9cb753e6e7719f93c5d3f6a9f3bb63827c2591db3fd3f250210b651bd66cfcebaa4886a771a0daf6878e17373cae451cb70e04c13ce6b1a8951f081a75ddafa47bf9983f33ce7401d78d2e54d4e9fc18c5eff9895b7456b637b36e7f6c1773747ff1217de41d15159cb5e1653adc971ef648a48e569adaebe45708cfab13f2cf339399139647f68493252089d0af08c931a93364e6095992c138c5f517eae0a50911962b310f06c60d01ef77b079930a50e8d0ea77767bee1cd0e83d7b7c61f2eafed999c8065e989c541b6517229f2d1a72c8d329955e5b0f7aeb7751d33394bf9c360e7bb5d9ec620c6c322b36906c8d286be74bd4333475695cf15ab9e400a8b1520b180e8241d02e6b2638cd14868e102a100f96300bfd81e2b0d888fe470d8f641a4b5313d5f7390f975e9fbd948398fb4be80d81936694ab03cd9bd7a42780a93a2144f24743aa73a204083db43799db76ba3eb2b971f922d89e20aae5e5cb7349c17628a3ba72aa64c55832003f31c1d071557916887bc5ac64377efbc72f4bf4707d3b10c9069a87c1e05bf91d43cc41f0997a78eb30ea695434edaf1bf302bec0fb06979ba153ef96be864ec220b7fbd2a435119ff73a29986d1b9967541591d35e54a59d376804b3145a8c982707438b73219d419b654fb514acca42e3e169c0aeb994a8ea1858f0beffb9ab324d967ab40d340ce002c2ca844b5aa895e69c374f644378b756fa866e4b4f70a431649429b7880e829478ae874cc5e33bfa6234359b1a1b6ff84754ca266205b569dfef73ea2b07bdce7f4f833d5f414b7cc609a20614aea1ab373bd8b56230f118b8824af105f305973ac22b393e085412309d78208fd03ab06267ed9e4b7246991e9d9a0f4c11690ce4ad453eebe3087452ced12bb80d5676de4c74e8e200cdb00094485bdbe016811e8812397dc9d718bf7c6954d535d9fad5d04dfdbea58e02ea7b3fc9a43b3f7f0087501a79a6e170ebd0663b590dba2515152a91c378f8eb8d6d8ee3fa221fa');
INSERT INTO shadowlane.shadowlane_jobs VALUES (4, 'redacted', '6e2dd5ec33f6821dd6c20e893a03ddc9', '01a2cf102213cb54910986d433fbd775', 1798770270.84965, 'c14603c0:ede6f7bfe1a25dae74c28351ef4fd725', false, '\x00373065323566656540dea1bdeceb6223e515797559ab6943726f908de7d52126de8f2a8a32dcbbf46fea7641c5deda96f661c904f9efeeeb818ab58417e20722d7cc81977a8dde9f9f11f7d16725861d576dbe644c5ec80948842aee292b27f620384a9b19b6adfee2a0cdfd31cb8ea42203531f1f7431146dba48ed60b02f46ea4be25ca3f7ee7e0d04f97d0fd77cfbe7338acc11219b692d60c82e0596981d16504f27651e3a0a8ddf88ba4dc3bc349c55924390481bf61aabc8eb405904e35089a3b16a969ee77becc1ab58966684d5348255213fe5b74ef31f1797bcc2daeb4bb17a4ea7930073331ea3b4496d028d360b62dc0284eb9eb904f7f5b1efee7a4d7cdbbb845cb0d73925e9382fd5979707f3deaeeb70196673b10d9a128b860e95818ec0f0174440c6123f7c6bce61570f05ddf6cf9b3cf1c4fec3419fa189bb5e67a1f3068833e89daf7c72b46d76f6c123bf459de0ca525502101e11e86d5ce931a457b2e0482eada20855691c88155a9439e09ab8b12415491020b04722f7d248e42edb8841b407739c1fd3741518a7f120761eca5c0f6350925722761c856c9c63d9d4cb35a995b662fd8362e238e26f28f0b746a41bca9417da0b6218f20a1154f1f15f388e92875a6a6d72b91a4198416d03b624b9ccf323f78591d638731d57c327d1a6ce6967de3f11b74538b3445967c570af133cc0d259b35eafe95a4ea4958a3bbf9503d15947f813cacedeed2f65dcf4b12e6f5fc6372e3729e5be19c571dfeb2926aa2379780270af9888c6b09f965545b09bb8aaf05ed26a80a3812e121610213e18bab31df81a592c311b044c68358297246a690a52a4b8e212351269ddbcd436496da361dd45ead596bc1d8c3cb30eac0fa969ccbaeda1213086e993516501220c01acc7ad764e4414376dafbcceabad825d5138ca27f43a0514b328f284442d9f4ac52f49e8a716c14e5a7533417de70f81bbc667385428cc00d0f045f490f8c072e7f6783dccc4f59d23942d3763d5404bc36ab47797da1b45fec12252c2e1522d382b6c26209fd01081a991f1dca1e53abec5b7da41c1140d9e5b3573d1aa3f8643bc795e11dd72c888d45e9a6c6645a065516ac59bf76c21cfd728cfa53e536d684616be25cb64c6acc95e650909d53d082c02133752820f77e45ea162362e290f71338ac7fd24248c8ec4cc25418106326d2d7541d30946737aea31096e041d1f1444f2a8b5826efebcf853a6d8353f7004a06e2486cc465091d051ac96c64283c4bb054fee1dde2c530cccef475d56b26820114ea36b479559996d360310605e1dd0f4526d0d487824e7c18c20adf9af55dfd8f28a9146376721727184c998e3de9a5171dbd49b642858d1d363bbe2f56fe254beef07ce27184183983c1fb5261da2632e78d027d0c0bc36d991164e864a2db0dccb9a4fe9235c0fff6fe333a9703c41c13fd3309284a52bc07eccf231c427effb3ce6961b72c6624b2c531bca7e39853e4e33c2857e261015096c1b7207de8086b97c9939bc0bf6ac7ebc1818db1b3375bdc8a517a7912c6966bf101dff4faf68a4ba54ff5a5c04e3878ec42cd0617837b5f90e6e062bab4b8875140b317e60cc7d95c00f4ea019baa35485406cd3aed57075e9e2d2c71845ccd3ce5f53a8d3c92f6ae4948ce575ff19f682159762825f033a1fa4e54e5d65bbcc15b82e6e1118f435b8445058e51874d19c38d1eafa6df980ab06621f28fd2f4cd91513d2422d772d6ce8ec52e81fcfb80494ec3fde278d5e074a992a954bf5ba1ffa515487bedb726f66fc66a80fd783c8f598e616717cf31a602297ad9ad47e79f0cfb849b1daa8c639733643f7ee1552bd89b9767f2ef221ea65471f5a9745d56544ae7af4968478c1629e74e1b35c4ba4760bac45310c8eb589868be090d58b6426722839d1d09b8d44f8ee6f218d83d8147b237085bc74bdb2c3a2c561d332b2da7b9bb072db98301b0ff20af4d726a160c77638d50f312007bf44557f7831e7c14084ef7b6c43838aafbf7944a60cf8a4683e082ca26c5cf0eb1f2c8b8dbfb491beb76839a8dec475a6d1112141cb876d26e696ca3a71b21d9f7765c73a59db715d6a672f8c5f621d9d7823ad518b0fc3761403ad64917c36f8aebd1b7b530c1334b497d2a467d1e8eccaa61506b62e68d2a763fa67d1e29b7764a8d38a150ecab5f82ea51cf0bada891ee17527a9957738c0b2d4fb5298c89683357d51e488180cbeee93d672c7d05c3c0ab3277b954bfa87313a0b8c4c24425c332deae1278023bac06c523d61aad0a2fba217114b2edb155765836e8398d7d866b012403cb4118a333fcad5dff8bcca6a925489b88e378f5063795a48a6e2fbcc08be0b7ebb8658e4696d25514774c153ee420b19bedce305b3c34a5901d965b693dbb20c4c086017650db7e9d0e6aa239f0f12dc676e');
INSERT INTO shadowlane.shadowlane_jobs VALUES (5, 'asked', '892e3b221b2288d1455df2fffd3f744a', '01a2cf1035339302d759702d9541adf2', 1798770275.638411, NULL, false, '\x00373065323566656535bddeec4f6a3f391c2685ffe315adfa8436618f6906028accfdc8d3804b4f4fbf8109d2281c990a6884033ad39162d89ef8e22070ec963d92ba8733b75a5bb39e0ebcbc2b13057c2a0b5e1b921a93d0550ef21732d3c3f6f2df026e03c50b24cb5e57cd5f8eab9632870b61acf6cd0945f6a1f0d3e19b6c77adfdad6b386eac16f473df228bc92402ee643163368f2a19ed9b63522197f77ff674c16a5b4c47f254bcd8c431cf699ef6b6c83c3d846e5e8db50baedf974530e3ec6301ddfb883e1cc2fed1d4d48f6718181cf7a7f55fd511a7c3ddf7df571a88d1a8c01f44a7460c881542a9a112aab249bcecb3cebb131253f0adc131ebe6fd8e3ea2f0c6cbc1004024bf6f3c7cb262b76f627c213ae8c06d566a15e0b5412c68c73d95933b5f9eb0317a8d41f51dc0b3d2d7b5962a161069a2f1d63442b6fea96e725f7f4561bcf517e3b53f7c627a0f49f2e7f818893e308bff045e7c8cd3aa1566432e22898a38924aa860a4e8bbec8b3926f81756d6173935a7fe9d09535a8cfe9247b6b5bda3698a5f55e173ecfcdfcd744052cdb26cfcb50d4dd8c3fb01f3012819ef2268d85fee22d9a4e2d90d25a9f0c7313710bb65f92a5244d8b559ec69aec761423ef267bd9e5365054f93085d6dc4ea32d8fec4ff0004e1c8715a9fee65abfc665f960f0f5606c4ee67597b22ae7edbfb38f38c6a3644474cc21b8328a93b1d7bd9236703cdd9f73496c6d683983174744a8f1bba1a511b03f748a40fce058455798151be8ad7e0f9eb3eec6f336a658fa775170f6fdc9cfdf6acfee7138f874c89a7277352ecae3a344385bb3af2f010d026c92677192610274ea86daefd5e22b7f67bf1a30b94ab2fd1f28a1f8734d17e8de6cc688246e3f3ca63264d97d6817a064b921a5ad0643692ef7331f10f51614e55f5dfe1385456832da6872e14c5a240985dddd248480315fee43db519aaaac2454944b7d9300f2778a13147f352f13e6e1ce4f64cf2cb03f7ee71c1efbae4989c039ed289cf729c80585b89abd48bacdb62a03c556109cfc7ebfd4e5313541e856b011b40f1757c5d9accedc904aac9252fd1df3a6be2376a2c2f610950b60aefbd6e8d37863deb57fd5ee6cb0ecec3970dcc0e6a5f726d37a36caea57bc4aa4498e273ae88f93c202accad00e566b4734f83d5069c60789c7a28ca02c96d647e5b7717b0d0ffb2d3031ce4423b1a4ebc9f18d64fb5a5972248578ab92b782a04cd7e6086db8987a32457870ee625264fb3527a1069692aaf64379ae79dddba5a646547c5d62a69152b68cd5a45617d25a54e930823f3a257babc1a524400f3b716e62981e96d9066482edfb17f93336c8c29378fc61b87a54062493902e64dbce2592257052d700e57ff49c48c86c71052a51b266569df52b45c5a2f2398a5c30bcf6fcd496c8caacc8fa49394d2646db477f43f6308efb2c833f094da3fdb89990e46010a463dac80feda194bc51e461328ac3c91e9ccb7a43b9e8aa8628d100438cff0fcdc0ee70dc93914f2a36aecf64a5139350d6757a4646951839949860135fd3a9e0fc8881b1a7c3b1eae909bed803633d9c2f69147afc435b5e486185cd76b9afd6f6f1620c35ad97201ae3c5e0a677132ab2f49031d639c6031aec9b61cbc52f17ccc17aa352a60d764b94c69f201f4a75e00cab509c6fe3045745e17e6895c5a70ceb730e3f58cb98541153bcb9468e4da24e6e7b565647126f9d358dab92a69681d2f7245d203234748e50713f5fffada2276d54af50bb12ef78c9b7d908dc04664ef4177ec703a4405731a17c7314e8b117c8d2202b7f143bd74d9c72e9b774e645f1026870ffa61252f03a42e8f910301759d00ebe07aef1bbf778f86a7c336feb744b207f012edf29018dfe322dc2743105569fc66eff3061c235e25e3700705abac61114e3107f686cc52edf71a4f2eb60973e39cd42bf52bc38288163b1a92a2710f50e921ec22d28c9af374d9b2ba8b7e2e3f6c9c05470f3cc9a6b2b699be9fa77f1c7a33f0b7c2e90b7fac29678d12e70791b59831821bcc17d11959c938a5cffea1a8845511ada22ae31813a14c5fec6a5e3f1f61fa04ac24fd2183c76f99fd452bc2cdf84668f07a2c5dedebd8f4144c70db505e52178f81ad3898ac419cd2baf744abc6725d164c92f104a7e1d6b754b4ed9549997893ab4328f5e8d8b5b5f6da90868ddb0f551fea148bbf01e55aab9d47a6b14cc143a44b98ade13c4ab42d5d63aeafc359d6686038305160faf99e5ce8fc0b2b0ae4e1ef4df94bb8b44431c5ba8f477f82ebef8f7d27bb1e87fab8f2fbb8d60d8af963a98374f06a0d23b405e71a9478ccd462c8a8a67d6c94eb8c38cd174674b3d3d405c449ff8687a17107b34288dd522ae1f8f027e94073aad39ea915b6a1d6d0ea3ecf2738eb4d968349d260da7cef290ba8f63f28c1ee590502ae9136fa23e4f1912b3dd875a5e50b66a2626f44a1b1a6feca537a3a99c00c48759364be36794db022c4d285b1e633bdebf6eccdac5d6017b03c4e3aa09186470d12c407d5807db65bd32f014ad35db2bf25e1c32b268d999528ae82b4418c4ecac469658d86806e340ffe7e18ff478588448a1eb7f1b229b91d789410fffeb8c77f59e754e7d96b9bc3f7e734f0a9aee821bf4f7777290e766f9fc9deb63da6450d4e015f3ece4eedee59ed21d36ea71f488b9120f6a793e7d885c101e1ffe04e393576739412afdaf82187af024a807c00287352346ba9cd7b2347c4e059da9ee8f3950bec3d802cf540c4d6c162e2d9e0d7a90cf3e3213c8c8fdfce9faab0784eea104a052a65841eefcd113ac79d8205606b6001dea9460a946198e88baab7793ea1310987dd5881ae97a3241de6eed6b34cb14bf16a9fe5819e9829d9de18fdcda4c33b0d6da08ad04bed267fe14de3bd3dc21185c09be07c0c134399903bbcd514a615c85f7aff6eba0874fb2c2c9fea09fa6a9516907d375a4ec2c0527b435cc5ffdbd3bcd841aaa765968a37585c99acc0b31220dfa5976876b30636eaa8e3166f52fe4a3370ffea8a60aca6d6e57976036ab50c00d8c1741f508cd9951cf7493884b000ddad35f53d0b830073f58d86cb2cbe07b73380e0ec5c529e681279f850a93c84d57686f9b37486d58e03ed765ac7a5038dc3fbd1248968073bb905422de7ca274977e20a4a0ea54f21c303fa37dcfcba0270594d6b8428f08a0d0a4fbb43a009037659e568ff8691e0e106e13b0fb6b889dcfcfc6a5a7c807a923175294ac99478c52c7fb5b534a0c22d2c9bada405168531f9c48b2afa3003502ebda3c8c7c6e1f402202f982702a53ae07911e4d444e734cdfd2fcd1a7fe51d843da8317a4a24a69e1b0eb0551bcccd46138a');
INSERT INTO shadowlane.shadowlane_jobs VALUES (6, 'asked', '892e3b221b2288d1455df2fffd3f744a', '01a2cf1035339302d759702d9541adf2', 1798770277.05906, NULL, false, '\x0037306532356665654f894191f67222fe8b747885383091ef74221d4b6c26b6b72c74e8a81c5c7896b7cbe12746a1f883af6f5ec6a6b1b6c7d9a1bd74558f1235386d4d33580c859a8a194521ee0382dff6cb08d44f537c2aa850679c599766d42790ef385689ca18e059ecca5c35733cd478340c624a754bf98bc769080f1cd35f3e2c7efd06ec080a2503d87b3ee8bca721d49e48150d21190d10bd8f8dc6e33523959b9562d42fff51533e4f23d38fc0d9fbf7659fdd7026f399217c83b03026421f628ae6b0c19939ba7d925c4732bfc4fe393b52e4de1f84c1986fa31eb36c151984518345f097aeaf566f9b5b0641d46eff304545e3c050cf6e2a2eccee1e134cf0ee16dd7dcfa1a5e9b7b7430553e2ce17fe3b2b063cdacd31ff2d66dd8c06293bc4348c20c2f7221dd25c4508ae17d6acea871124a6bc73bcd8a0f6889cf6eeb5f8e9d2826e05c2f3ea761843eb81519b0263a56d2282a63b976d273f21e324bb44f5b2447c354d51b411e46f17edb7ca550e1f0e28256036cf70485aed10456a145bd776ed19cacca0923554af46031d8291382fff26ef71e8e580852a489d3ad90f9a52e76fad39ac269afc296af319218c621103b005860db28a5b102048998cddfd1b206964bbc5c47b5fe5a8f24f6f4bb1f3d1472d06dd4dff67ee2d6053f2f2535021abd6c8e4b7f3889cacbaca112427a16695a820e885b8ecbb363472ea06359e45ecf0118dbebb6b0bd64e373c9f15b726b89bf9f41d20c0488724cfb98c528d5f1ee28dcb658341867c0dbbb865b8b4376da6a340abcb878ee5ae8fa3e9d0cc4f4870e2f19aa059cfb57442dfb9e76e7a9cc85b34db8757f0c8c1d28f2f3137ddc753e7f074395756bc9f1c709b55f887c754974a45321d8d7e907da067c7ddb1c1627e7ad14f3ed677bbf724e3b853198d2f9eeac7d1dcd0efcfe759e2dc3496e61487f1aa676a6b0ccbd36bc3b0a2ade150ed196ce21da19c235e2b199f94440ee7438031ed955a70008b42906a1d5aa3d6c3f4600da3ffb4aa8a0cdaa957ed7181cac47ef4428c2abfdbacea83da1a2300df82c1997a633eb18bf2ba555c74056bfe5c21d58d940ac62d474f884376a5c19d13cc67cc32ee87d730a7c69801f4e1388f4609eb3373a7867788b7b45fbfce0f8f7930e8a8f53e9ece4017a9a0c32c1692461c9414ae3bfd036d6a7c7febaa0dd64bf062facc53a3ba22678b7e8794a42c89890970a3dbbe9041419e9fb2007025e3875d48c788808c79a570a33e10089114af9a5d98d40c53d4065ea8237b6693069a79db0e9d8ff09e9476c6a9556dad7dbd45f2ef2591cbfb97c2488306408d87b7923406eb31d2bcbe32d29d548643e3439bfff68f36d947b3a2e6a78dbb95252e4fd4491b583d4a585b2c395e1c7e01c2ef5ed0ed649376bf57619ba4b806c3a9fd19edc31dbc0315ab9ddddb0025689463e7ded669c970030e108c5f26829e89fa70af0e61bb5723e46bc59b7eb45b9efae430b22043d41f197ccf179330160a31d2bde2cba8354b19575f9a3e92b62bacbf38c9f409d33fdca266a587e5a722bc820df6ead6c7121c3e28a4bac35c06e876e4d631d4d74b3e87eee3a9e53a314cfd3af812468dfe318d8a00be55a613877d4aefb0e5c4f317825542de1440434391cf8caca84d189963a52593adb762699a604c0a7eb1020aa3cd6fba346261e9b9cf47fb0bb784413152ce66063854cbaab5ec7a6a190571a8e5836228aa3670ac0740f9ded94bbd3cd7796a7487fc3d492d9af91514b97e74a81bdb84dae4ff0bd93ab5125f52b2601dee544e4d276a0b7d317f5294225f10fccf36e8b5bb290d49ff7b4db45e33b9a00dcf0eca98c59506fa296bab51c2e379c856ce523a7e4e3d83b1cca79597189ac2f1074535db85f1b8548f1f9c2e67de51b4f026f68144bd43fdf9e3ff88bef33b47dbf42faa2be0a6c6c74c8880f4358038935cf942a473152e2b7ba283700ba52af942947af493c5ce390c6633a979d96f5a1690aa7f4a3d47c97fa4a37418a6b4a0b4b8f2da6d386be59144dad2f31be4f87b328e3de52802754aa349c4de4741cbe63bc607b96f3940fd63ef91724ca0266d6f4bd189894e543d631ab2fd03d186950c33cf9a2ce2520d0121a0d2c7d24caf8165fc27555cbb6d38192689966335dabb6c0a6d2a23539a49d6351d3b96453d662fef595b1f52d103ef7bc3a0f3822078ee17f651243ea8ead3da705d6f08af83bac4110bedae9390e3279e639db4815debf1c644d714c4db76ebcdb922ea444088feda20964f22b1a67e3e99a4b5b2513c988d119e392634d32b88f108a42e7fa8ab9dbc8cea9429bee5fddf196c5d454fffb10296321140f6602e4796f8375413fb60d38941f9ea437a9b63194c5bf87ebb4af91a80c59e6f41c4cd89d9e332095d5f6e4f96901221c9f663aad3c37264b895b4ebc38c403bcac9b2bc248d313ddec6413611fc9d49290af603b38982671d40304ece99eee3e3c3092fefddc4e7dd9166cdecec3215e0a3f0d60768a8eb03f89485c6ae51e8e08188d0e6c56b8477871ff7d543463d417cf35df8e06a1ecaf5219f3a5e6f97197751523e3a341e167d4ef54ed7490230961bc786ac64c1662922d3b242b0771b9e84bf3bdf6fbff582463c47515a323dbde9aab3bbd8030155b5a2cc4e490025e8402fe182bb1e707009d7e4aa975f737849b4550fba587e88bdc3c217c8c11573535ce6529f07277d90983f8ded105aef431070216c74ba4956f6234c8e4338cf63688e3c5172e131088f133a8fbe8abdb4feaf1110c4a315f2ddfa36c63a0b1e5d07d815b1eb50c7ad2de42e312ab0107d6eefa653f440942d3aaef075bf4f9d0647ab2113de51328abdf9b7fe5adc9b05ec651df38df311499ca2e79ac54ee2049aea67eef65b6ce23cfdf3bd5dd5a7f2c7bb80f8224dba0c4a04c1e36e066790ee1e74f11e01302eb8a44eb79d1fdb7fde9f3bb086501f8d7c48875a2044f955d6aad86d21e79732c12e35d9d28ef89d89edab2a2ccf5b323b76d3f6cc3017fee1fa9cf3533a36066e35ed0a872710a387f006359f57b38612b1873e90e3eb7b5b5f83b6b440fc69784b97afb7335515c4d1df77038b22621ed60444ce68e355f7d30e3059cc1bcc255cc05a424e1077aaae93b6ae05b945011d32a9ea40c7fd54f92c3c1804bf9e0bed3a4f6943f4680f1210f35431e303537e7f8ea2764f0916e456e4082da177c92e5ce02c1a97b3e3c1f49fc4741e473802636d7758c14d25311477637f0f38d3564aa6cf01818db4f55119adbf8f21d19744d336cb592f290007b854908cddf555c78e31d6fc2db7f7b1ba2a6abeabd986db821b8b9d76cbb9cf5ac98e25f8db41a7ebdf481c85');
INSERT INTO shadowlane.shadowlane_processes VALUES ('versioned', '\x3031613263663130313534306435613834653433376631353563303466643535', '\x003730653235666565f318435a6e44a81d2c1233f60c65e6a615b0afd9f39e65541e6f5220483a5f34a360b98b89e816e711a36031d7e7d5a29ccd584b2e7b0b1bb71b10d4b5dee0697127084c7db51ead6f76401834a3f5b2b41f7215cf0d7af4415fc62f140925f8e4050d0571f6b2abea69f01a78f593842822e872a6608bb466ac12673ae899eb70055d41209babef04a698f49399469d72eefa1b37ca4e0532770cc039f46b99e9aeca66d5cfab6f7d5e9c9b6b49aef0bc3468935925ad2d71b90f0ec461ad925614808f77460dda8298c0e93f8be4fb7d28c1564511c0b664f61307b09f594acea0087b74e626a658d2b656ffcdebef33b001a537360ddebaf7da88b6d633dcbe51953b24ffeec9b636873579b000e7715182355ee9e4801325a076538939b398592add277694597a49a8f56059e23b66210071ab5a73bb005088539a4ffffe92b732d4425165c02ee8b61779ac2455bd970edd7c0566cced606c5faefb872cf9e13edacf54ecb832659e7bbd6013e5ab9286fafc0298650ea3641a5e');
INSERT INTO shadowlane.shadowlane_processes VALUES ('redacted', '\x3031613263663130323231336362353439313039383664343333666264373735', '\x00373065323566656566c9391a77c6ad3493c1d1e6647e90e5196403a6165742d8b12ec1d441efd114697078077ac8a486d7533327e5fee0edf5dd4d8528cbb3c1198f7422f47a6406e6efccbc9b248436e2f21a1241b0dbe8fd7823f7cca0b4ac7a0430afaa8e59c1c9f25eb3f36421a7072abe57d426d13249fa6dd87027f8d9e2012dd499ada24e350698c7111be9cfba3941443d68eed18a03d204066a46bb60a2ccb0d610a17159098eda2495ac9f99740342da9885efd0191d71510a102c77c5dc19a6978758a178e781d0317c16c71a39796416d2bd1c045313d82c16b5701a0a2d1bb5b3ff4d1098c08a151f88a24f6e7828aeff1881add82957b7fdba76369631ab541fa024e81ae0666d368a6d350f86c0f8bcfd0ca81ba8548db08a01ee21d73483000fb10b5142e0c35aa8f0b2d4991e7e35344c2a77bdc3af608d3e2eb0e539680c7627f8eab8157aa152e08dee1d5f1d1bf4ac3bc1f08e07e060dc2ceebdf75b6347d90ad7941d84d9b7c719469b9dacad1ab2e3dac8c2ebcb514aa10d');
INSERT INTO shadowlane.shadowlane_processes VALUES ('asked', '\x3031613263663130333533333933303264373539373032643935343161646632', '\x00373065323566656560144491294dbb978e6ebc8d76b2cb5fed5b276beda9eccb7aabf1f0b8bae34d666617a835617423372e1de8183a4357ef40c9409e585811624494b778bbf48e1e3deeae10230c76a8d2b1b46865476b1d1d4d56f873764e8bc6c5da23cc051aa9cfe87908208fa6f1e571d86a6a848794be8ad1e530f2a10f0599cd382d6774ac46990b47e0546325e3033fce1f4e1cba1be2333ee26a72cb6271f2494cdacbff97856acfa48e4a660a1f215130d73472357194688fcdc94060a8ffbfc3ebe129d8fb74c95263fde94023a6a4cbf09a2b991be15372a67f873a92df37ee80e795316e1e750ff5292793a1d978cb425f63d9d3bd2582d043f5ee2201fb669d0bd27d56888152feaa36e37bbdc8534c7d9a8b21d30b5f2fd0b2cb2af3de60c07f7110a5dbe9a714980fbd2cc2d80f7ada04ef4d6edc63203b13096e1c0f742abdd5f769a72788761f71264a21a030779d943c5b5eba34fed97fb11814ab7e4acb616b4af3007df615c4724cb484550e38f3d54a9917f7485cd3');
SELECT pg_catalog.setval('shadowlane.procrastinate_events_id_seq', 6, true);
SELECT pg_catalog.setval('shadowlane.procrastinate_jobs_id_seq', 6, true);
SELECT pg_catalog.setval('shadowlane.procrastinate_periodic_defers_id_seq', 1, false);
SELECT pg_catalog.setval('shadowlane.procrastinate_workers_id_seq', 1, false);
SELECT pg_catalog.setval('shadowlane.shadowlane_records_key_seq', 1, false);
ALTER TABLE ONLY shadowlane.procrastinate_events
    ADD CONSTRAINT procrastinate_events_pkey PRIMARY KEY (id);
ALTER TABLE ONLY shadowlane.procrastinate_jobs
    ADD CONSTRAINT procrastinate_jobs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY shadowlane.procrastinate_periodic_defers
    ADD CONSTRAINT procrastinate_periodic_defers_pkey PRIMARY KEY (id);
ALTER TABLE ONLY shadowlane.procrastinate_periodic_defers
    ADD CONSTRAINT procrastinate_periodic_defers_unique UNIQUE (task_name, periodic_id, defer_timestamp);
ALTER TABLE ONLY shadowlane.procrastinate_workers
    ADD CONSTRAINT procrastinate_workers_pkey PRIMARY KEY (id);
ALTER TABLE ONLY shadowlane.shadowlane_annotations
    ADD CONSTRAINT shadowlane_annotations_pkey PRIMARY KEY (key, kind, "position");
ALTER TABLE ONLY shadowlane.shadowlane_bodies
    ADD CONSTRAINT shadowlane_bodies_pkey PRIMARY KEY (key);
ALTER TABLE ONLY shadowlane.shadowlane_experiments
    ADD CONSTRAINT shadowlane_experiments_pkey PRIMARY KEY (name);
ALTER TABLE ONLY shadowlane.shadowlane_forgotten
    ADD CONSTRAINT shadowlane_forgotten_pkey PRIMARY KEY (subject);
ALTER TABLE ONLY shadowlane.shadowlane_job_ends
    ADD CONSTRAINT shadowlane_job_ends_pkey PRIMARY KEY (experiment, process, how);
ALTER TABLE ONLY shadowlane.shadowlane_jobs
    ADD CONSTRAINT shadowlane_jobs_pkey PRIMARY KEY (key);
ALTER TABLE ONLY shadowlane.shadowlane_judgements
    ADD CONSTRAINT shadowlane_judgements_pkey PRIMARY KEY (key, digest);
ALTER TABLE ONLY shadowlane.shadowlane_processes
    ADD CONSTRAINT shadowlane_processes_pkey PRIMARY KEY (experiment, id);
ALTER TABLE ONLY shadowlane.shadowlane_records
    ADD CONSTRAINT shadowlane_records_experiment_id_key UNIQUE (experiment, id);
ALTER TABLE ONLY shadowlane.shadowlane_records
    ADD CONSTRAINT shadowlane_records_pkey PRIMARY KEY (key);
ALTER TABLE ONLY shadowlane.shadowlane_scores
    ADD CONSTRAINT shadowlane_scores_pkey PRIMARY KEY (key, judge);
ALTER TABLE ONLY shadowlane.shadowlane_spend
    ADD CONSTRAINT shadowlane_spend_pkey PRIMARY KEY (experiment, day, process);
CREATE INDEX idx_procrastinate_jobs_worker_not_null ON shadowlane.procrastinate_jobs USING btree (worker_id) WHERE ((worker_id IS NOT NULL) AND (status = 'doing'::shadowlane.procrastinate_job_status));
CREATE INDEX idx_procrastinate_workers_last_heartbeat ON shadowlane.procrastinate_workers USING btree (last_heartbeat);
CREATE INDEX ix_shadowlane_jobs_queue ON shadowlane.shadowlane_jobs USING btree (queue);
CREATE INDEX ix_shadowlane_judgements_digest ON shadowlane.shadowlane_judgements USING btree (digest);
CREATE INDEX procrastinate_events_job_id_fkey_v1 ON shadowlane.procrastinate_events USING btree (job_id);
CREATE INDEX procrastinate_jobs_id_lock_idx_v1 ON shadowlane.procrastinate_jobs USING btree (id, lock) WHERE (status = ANY (ARRAY['todo'::shadowlane.procrastinate_job_status, 'doing'::shadowlane.procrastinate_job_status]));
CREATE UNIQUE INDEX procrastinate_jobs_lock_idx_v1 ON shadowlane.procrastinate_jobs USING btree (lock) WHERE (status = 'doing'::shadowlane.procrastinate_job_status);
CREATE INDEX procrastinate_jobs_priority_idx_v1 ON shadowlane.procrastinate_jobs USING btree (priority DESC, id) WHERE (status = 'todo'::shadowlane.procrastinate_job_status);
CREATE INDEX procrastinate_jobs_queue_name_idx_v1 ON shadowlane.procrastinate_jobs USING btree (queue_name);
CREATE UNIQUE INDEX procrastinate_jobs_queueing_lock_idx_v1 ON shadowlane.procrastinate_jobs USING btree (queueing_lock) WHERE (status = 'todo'::shadowlane.procrastinate_job_status);
CREATE INDEX procrastinate_periodic_defers_job_id_fkey_v1 ON shadowlane.procrastinate_periodic_defers USING btree (job_id);
CREATE INDEX shadowlane_annotations_in_order ON shadowlane.shadowlane_annotations USING btree (experiment, kind, key, "position");
CREATE INDEX shadowlane_records_by_age ON shadowlane.shadowlane_records USING btree (experiment, "time");
CREATE INDEX shadowlane_records_by_request ON shadowlane.shadowlane_records USING btree (experiment, request_id) WHERE (request_id IS NOT NULL);
CREATE INDEX shadowlane_records_by_subject ON shadowlane.shadowlane_records USING btree (subject) WHERE (subject IS NOT NULL);
CREATE INDEX shadowlane_records_in_order ON shadowlane.shadowlane_records USING btree (experiment, key);
CREATE TRIGGER procrastinate_jobs_notify_queue_job_aborted_v1 AFTER UPDATE OF abort_requested ON shadowlane.procrastinate_jobs FOR EACH ROW WHEN (((old.abort_requested = false) AND (new.abort_requested = true) AND (new.status = 'doing'::shadowlane.procrastinate_job_status))) EXECUTE FUNCTION shadowlane.procrastinate_notify_queue_abort_job_v1();
CREATE TRIGGER procrastinate_jobs_notify_queue_job_inserted_v1 AFTER INSERT ON shadowlane.procrastinate_jobs FOR EACH ROW WHEN ((new.status = 'todo'::shadowlane.procrastinate_job_status)) EXECUTE FUNCTION shadowlane.procrastinate_notify_queue_job_inserted_v1();
CREATE TRIGGER procrastinate_trigger_abort_requested_events_v1 AFTER UPDATE OF abort_requested ON shadowlane.procrastinate_jobs FOR EACH ROW WHEN ((new.abort_requested = true)) EXECUTE FUNCTION shadowlane.procrastinate_trigger_abort_requested_events_procedure_v1();
CREATE TRIGGER procrastinate_trigger_delete_jobs_v1 BEFORE DELETE ON shadowlane.procrastinate_jobs FOR EACH ROW EXECUTE FUNCTION shadowlane.procrastinate_unlink_periodic_defers_v1();
CREATE TRIGGER procrastinate_trigger_scheduled_events_v1 AFTER INSERT OR UPDATE ON shadowlane.procrastinate_jobs FOR EACH ROW WHEN (((new.scheduled_at IS NOT NULL) AND (new.status = 'todo'::shadowlane.procrastinate_job_status))) EXECUTE FUNCTION shadowlane.procrastinate_trigger_function_scheduled_events_v1();
CREATE TRIGGER procrastinate_trigger_status_events_insert_v1 AFTER INSERT ON shadowlane.procrastinate_jobs FOR EACH ROW WHEN ((new.status = 'todo'::shadowlane.procrastinate_job_status)) EXECUTE FUNCTION shadowlane.procrastinate_trigger_function_status_events_insert_v1();
CREATE TRIGGER procrastinate_trigger_status_events_update_v1 AFTER UPDATE OF status ON shadowlane.procrastinate_jobs FOR EACH ROW EXECUTE FUNCTION shadowlane.procrastinate_trigger_function_status_events_update_v1();
ALTER TABLE ONLY shadowlane.procrastinate_events
    ADD CONSTRAINT procrastinate_events_job_id_fkey FOREIGN KEY (job_id) REFERENCES shadowlane.procrastinate_jobs(id) ON DELETE CASCADE;
ALTER TABLE ONLY shadowlane.procrastinate_jobs
    ADD CONSTRAINT procrastinate_jobs_worker_id_fkey FOREIGN KEY (worker_id) REFERENCES shadowlane.procrastinate_workers(id) ON DELETE SET NULL;
ALTER TABLE ONLY shadowlane.procrastinate_periodic_defers
    ADD CONSTRAINT procrastinate_periodic_defers_job_id_fkey FOREIGN KEY (job_id) REFERENCES shadowlane.procrastinate_jobs(id);
ALTER TABLE ONLY shadowlane.shadowlane_annotations
    ADD CONSTRAINT shadowlane_annotations_key_fkey FOREIGN KEY (key) REFERENCES shadowlane.shadowlane_records(key) ON DELETE CASCADE;
ALTER TABLE ONLY shadowlane.shadowlane_bodies
    ADD CONSTRAINT shadowlane_bodies_key_fkey FOREIGN KEY (key) REFERENCES shadowlane.shadowlane_records(key) ON DELETE CASCADE;
ALTER TABLE ONLY shadowlane.shadowlane_judgements
    ADD CONSTRAINT shadowlane_judgements_key_fkey FOREIGN KEY (key) REFERENCES shadowlane.shadowlane_records(key) ON DELETE CASCADE;
ALTER TABLE ONLY shadowlane.shadowlane_processes
    ADD CONSTRAINT shadowlane_processes_experiment_fkey FOREIGN KEY (experiment) REFERENCES shadowlane.shadowlane_experiments(name);
ALTER TABLE ONLY shadowlane.shadowlane_records
    ADD CONSTRAINT shadowlane_records_experiment_fkey FOREIGN KEY (experiment) REFERENCES shadowlane.shadowlane_experiments(name);
ALTER TABLE ONLY shadowlane.shadowlane_scores
    ADD CONSTRAINT shadowlane_scores_key_fkey FOREIGN KEY (key) REFERENCES shadowlane.shadowlane_records(key) ON DELETE CASCADE;
